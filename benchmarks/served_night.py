"""Drive `trilha serve` as an operator would: start it, trigger the nightly deployment, and stop it.

    python -m benchmarks.served_night PROGRAM WORKSPACE

Prints what happened, as JSON. It replaces the workspace's trilha.toml, to choose free ports.
"""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import httpx
import psutil

ENDS = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite file is busy, and expects a client to ask again."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        for _ in range(10):
            response = super().handle_request(request)
            response.read()
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                break
            time.sleep(1)
        return response


@contextmanager
def serving(program: str, root: Path, *group: str, log: IO | None = None) -> Iterator[subprocess.Popen[str]]:
    command = [program, *group, "serve", "--workspace", str(root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, cwd=root.parent) as process:
        try:
            if not any(line.startswith("Serving") for line in process.stdout or ()):
                raise RuntimeError("trilha serve did not start")
            yield process
        finally:
            process.terminate()
            process.communicate()


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def served_night(program: str, root: Path) -> dict[str, object]:
    ports = free_ports(3)
    schedule = f'cron = "30 1 29 2 *"\nprefect_port = {ports[0]}\nmlflow_port = {ports[1]}'
    (root / "trilha.toml").write_text(f"[schedule]\n{schedule}\n[review]\nport = {ports[2]}\n")
    prefect, mlflow = f"http://127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[1]}"
    nightly = f"{prefect}/api/deployments/name/trilha/nightly"
    models = f"{mlflow}/api/2.0/mlflow/registered-models/search"
    with serving(program, root) as process:
        user, password = (root / "store/login").read_text().strip().split(":")
        client = httpx.Client(auth=(user, password), transport=Patient(), timeout=60, follow_redirects=True)
        deployment = client.get(nightly).json()
        trigger = f"{prefect}/api/deployments/{deployment['id']}/create_flow_run"
        run = client.post(trigger, json={}).raise_for_status().json()
        deadline = time.monotonic() + 600
        while run["state"]["type"] not in ENDS and time.monotonic() < deadline:
            time.sleep(0.5)
            run = client.get(f"{prefect}/api/flow_runs/{run['id']}").json()
        pages = (prefect, mlflow, f"{prefect}/api/collections/views/aggregate-worker-metadata")
        seen = {
            "state": run["state"]["type"],
            "message": run["state"]["message"],
            "schedules": [entry["schedule"] for entry in deployment["schedules"]],
            "deployments": sorted(d["name"] for d in client.post(f"{prefect}/api/deployments/filter").json()),
            "models": [model["name"] for model in client.get(models).json().get("registered_models", [])],
            "pages": [client.get(page).status_code for page in pages],
            "strangers": [
                client.get(address, auth=login).status_code
                for address in (nightly, models)
                for login in (None, (user, "guess"))
            ],
            "review_page": client.get(f"http://127.0.0.1:{ports[2]}").url.path,
            "second_serve": subprocess.run(process.args, capture_output=True, text=True).stderr,
        }
        started = psutil.Process(process.pid).children(recursive=True)
    return {**seen, "exit": process.returncode, "left": [p.pid for p in started if p.is_running()]}


if __name__ == "__main__":
    print(json.dumps(served_night(sys.argv[1], Path(sys.argv[2]))))
