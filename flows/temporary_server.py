"""A Prefect API that lasts as long as one `trilha run`.

Prefect's own temporary server starts only once the client has been imported, migrates its database, has no
password, and outlives a killed run. This one starts at once beside the client, and ends when the run does.
Its records go with it: the ledger is the record.
"""

import asyncio
import gc
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# Storing each task's events is most of a server's work, and only its UI would show them.
WITHOUT_HISTORY = {
    f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false"
    for service in ("EVENT_PERSISTER", "TASK_RUN_RECORDER", "TRIGGERS")
}

_lifelines: list[subprocess.Popen[bytes]] = []


def start() -> None:
    """Point Prefect, which must not have been imported yet, at a new server. Requests wait until it is up."""
    secret, home = secrets.token_urlsafe(), tempfile.mkdtemp(prefix="trilha-prefect-")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ.update(
            PREFECT_HOME=home,
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=secret,
            PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED="false",
            PREFECT_LOGGING_TO_API_ENABLED="false",
            no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
        )
        server = {
            "PREFECT_SERVER_API_AUTH_STRING": secret,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db",
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
        }
        _lifelines.append(
            subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                env={**os.environ, **server, **WITHOUT_HISTORY},
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )


def _end_with_the_run() -> None:
    """However the run ends, the system closes its end of this pipe."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(Path(os.environ["PREFECT_HOME"]), ignore_errors=True)
    os._exit(0)


async def _serve(listener: socket.socket) -> None:
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    # Today's tables, without replaying every migration. Only unique indexes matter for so few rows.
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in (index for index in table.indexes if index.unique):
                await connection.execute(CreateIndex(index))
    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error", lifespan="on")
    gc.freeze()
    gc.enable()
    await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    # Collecting garbage while modules load frees nothing, and costs a quarter of the start.
    gc.disable()
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
