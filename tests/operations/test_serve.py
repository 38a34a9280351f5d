"""The real Prefect server, worker and MLflow UI: where it can be had, traced in a network namespace."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.fault_rig import tables
from benchmarks.served_night import free_ports, serving

PROGRAM = str(Path(sys.executable).with_name("trilha"))
CALLS = "trace=bind,connect,sendto,sendmsg,sendmmsg"
NIGHT_THEN_RUN = '"$0" -m benchmarks.served_night "$1" "$2" && "$1" run --workspace "$2" >&2'


@pytest.fixture(scope="module")
def served(nights, can_unshare):
    root, trace = nights.second(), nights.folder / "trace"
    is_traced = can_unshare and shutil.which("strace") and shutil.which("ip")
    tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", CALLS, "-e", "signal=none", "-o", trace]
    isolation = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *tracer]
    # The program must turn the libraries' telemetry off by itself.
    ours = ("PREFECT_", "MLFLOW_", "GX_", "HF_", "DO_NOT_TRACK", "PYTEST_", "CI", "GITHUB_")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(ours) and not name.lower().endswith("_proxy")
    }
    seen = subprocess.check_output(
        [*(isolation if is_traced else ()), "sh", "-c", NIGHT_THEN_RUN, sys.executable, PROGRAM, root],
        env=environment,
        cwd=Path(__file__).parents[2],
    )
    return SimpleNamespace(**json.loads(seen), root=root, trace=trace.read_text() if is_traced else None)


def test_the_triggered_deployment_publishes_a_release(served, nights):
    assert served.state == "COMPLETED"
    assert served.message == f"Published {(served.root / 'current').resolve().name}."
    assert tables(served.root) == nights.undisturbed[1]
    assert served.deployments == ["conditions", "exams", "institutions", "nightly"]
    assert [(s["cron"], s["timezone"]) for s in served.schedules] == [("30 1 29 2 *", "America/Sao_Paulo")]


def test_both_servers_ask_for_the_password(served):
    assert served.strangers == [401] * 4
    assert served.review_page == "/login"
    assert served.pages == [200] * 3
    assert "enem-2018.boltzmann" in served.models
    assert (served.root / "store/login").stat().st_mode & 0o077 == 0


def test_it_runs_once_and_stops_whole(served):
    assert "already running" in served.second_serve
    assert (served.exit, served.left) == (0, [])


def test_nothing_listens_or_connects_beyond_loopback(served):
    if served.trace is None:
        pytest.skip("this needs root, strace and ip")
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', served.trace))
    assert addresses - {"::1"} == {"127.0.0.1"}
    assert "htons(53)" not in served.trace


def test_a_taken_port_is_explained(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.configure(f"[schedule]\nprefect_port = {taken.getsockname()[1]}\n")
        result = subprocess.run([PROGRAM, "serve", "--workspace", site.root], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Set prefect_port" in result.stderr


def test_with_existing_servers_only_a_worker_starts_and_it_ends_with_a_killed_serve(site):
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client, socket.create_server(("127.0.0.1", 0)) as registry:
        pool = f"pool-{site.root.parent.name}-{os.getpid()}"
        site.configure(
            f'[schedule]\nprefect_api_url = "{client.api_url}"\nwork_pool = "{pool}"\n'
            f'[registry]\ntracking_uri = "http://127.0.0.1:{registry.getsockname()[1]}"\n'
            f"[review]\nport = {free_ports(1)[0]}\n"
        )
        with serving(PROGRAM, site.root) as process:
            [worker] = psutil.Process(process.pid).children()
            process.kill()
        deployment = client.read_deployment_by_name(f"trilha/nightly-{pool}")
        client.delete_deployment(deployment.id)
    assert deployment.parameters == {"workspace": str(site.root)}
    # An orphan stays a zombie where the first process does not reap.
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs([worker], 5)[1])
