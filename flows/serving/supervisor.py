"""Start the services as child processes, and stop them in order."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from tasks.settings import SharedSettings
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 20

Services = dict[str, "subprocess.Popen[bytes]"]


def login_file(workspace: Workspace) -> Path:
    """USER:PASSWORD of both servers: any account can reach loopback, and either server can run code."""
    return workspace.store / "login"


@contextmanager
def running(workspace: Workspace, settings: SharedSettings) -> Iterator[Services]:
    """Yields the services by name, once the servers answer and the deployments exist."""
    schedule = settings.schedule
    ports = {
        "prefect": None if schedule.prefect_api_url else schedule.prefect_port,
        "mlflow": None if settings.registry.tracking_uri else schedule.mlflow_port,
    }
    with ExitStack() as stack:
        _claim(workspace, stack)
        # Bound here, before anything starts: a taken port is refused, and the password goes to no stranger.
        listeners = {
            name: stack.enter_context(listen(port, f"{name}_port under [schedule]"))
            for name, port in ports.items()
            if port
        }
        environment = _environment(workspace, settings)
        services = {name: _start(name, environment, stack, listener) for name, listener in listeners.items()}
        for name, process in services.items():
            _await_ready(name, process)
        services["worker"] = _start("worker", environment, stack)
        _await_ready("worker", services["worker"])
        yield services


def stop_tree(pid: int) -> None:
    """End a process and all that it started: politely, then not."""
    with suppress(psutil.NoSuchProcess):
        tree = [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for process in tree:
                with suppress(psutil.NoSuchProcess):
                    end(process)
            _, tree = psutil.wait_procs(tree, GRACE_SECONDS)


def _claim(workspace: Workspace, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(workspace.store / "serve.lock", timeout=0, mode=0o600))
    except Timeout:
        step = "Use that one, or stop it first."
        raise InputError(str(workspace.root), "`trilha serve` is already running here.", step) from None


def listen(port: int, setting: str) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        step = f"Set {setting} in trilha.toml to a free port."
        raise InputError(f"{LOOPBACK}:{port}", f"{os.strerror(error.errno or 0).lower()}.", step) from None


def _environment(workspace: Workspace, settings: SharedSettings) -> dict[str, str]:
    file, schedule, home = login_file(workspace), settings.schedule, workspace.store / "prefect"
    if not (file.exists() and file.read_text().strip()):
        file.write_text(f"trilha:{secrets.token_urlsafe(24)}\n")
    home.mkdir(exist_ok=True)
    environment = {
        "PREFECT_LOGGING_LEVEL": "INFO",
        **os.environ,
        "TRILHA_WORKSPACE": str(workspace.root),
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": schedule.prefect_api_url or f"http://{LOOPBACK}:{schedule.prefect_port}/api",
        "no_proxy": ",".join(filter(None, [LOOPBACK, os.environ.get("no_proxy")])),
    }
    if not schedule.prefect_api_url:
        login = file.read_text().strip()
        environment |= {
            "PREFECT_API_AUTH_STRING": login,
            "PREFECT_SERVER_API_AUTH_STRING": login,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            # By default it copies the UI into its own installation, which may be read-only.
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        }
    return environment


def _start(
    name: str, environment: dict[str, str], stack: ExitStack, listener: socket.socket | None = None
) -> "subprocess.Popen[bytes]":
    descriptors = [listener.fileno()] if listener else []
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "flows.serving.service", name, *map(str, descriptors)],
        env=environment,
        pass_fds=descriptors,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C must reach the supervisor alone, which stops the worker before the server it reports to.
        start_new_session=True,
    )
    stack.enter_context(process)
    stack.callback(lambda: stop_tree(process.pid) if process.poll() is None else None)
    return process


def _await_ready(name: str, process: "subprocess.Popen[bytes]") -> None:
    if not (process.stdout and process.stdout.readline()):
        raise InputError("trilha serve", f"the {name} service did not start.", "Its message is above.")
