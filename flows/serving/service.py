"""One service of `trilha serve`, as a process: `python -m flows.serving.service NAME [SOCKET]`."""

import os
import socket
import sys
import threading
from pathlib import Path

from flows.serving.supervisor import stop_tree
from flows.settings import read_settings
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace


def main(name: str, *descriptor: str) -> None:
    # The two pipes are the supervisor's alone: neither libraries nor runs may use them.
    lifeline, readiness = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_the_supervisor, args=[lifeline], daemon=True).start()

    def ready() -> None:
        os.write(readiness, b"ready\n")

    workspace = Workspace(Path(os.environ["TRILHA_WORKSPACE"]))
    settings = read_settings(workspace)
    if name == "worker":
        from flows.serving.worker import work

        work(workspace, settings.schedule, ready)
    else:
        from flows.serving import servers

        app = servers.prefect_app() if name == "prefect" else servers.mlflow_app(workspace, settings)
        servers.listen(app, socket.socket(fileno=int(descriptor[0])), ready)


def _end_with_the_supervisor(lifeline: int) -> None:
    """Even if it is killed, the system closes its end of this pipe."""
    os.read(lifeline, 1)
    stop_tree(os.getpid())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as refusal:
        sys.exit(str(refusal))
