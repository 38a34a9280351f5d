"""Prefect's server and the MLflow UI, each behind the workspace's password and kept from the internet."""

import base64
import os
import secrets
import socket
import warnings
from collections.abc import Callable

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from flows.serving.supervisor import login_file
from tasks.settings import SharedSettings
from warehouse.store.workspace import Workspace

# The browser, too, may fetch only from the server that it is looking at.
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


def prefect_app() -> ASGIApp:
    from prefect.server.api import collections
    from prefect.server.api.server import create_app

    # The UI makes the server fetch these from GitHub. With no address, it uses the copies that it ships.
    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))
    return create_app(final=True)


def mlflow_app(workspace: Workspace, settings: SharedSettings) -> ASGIApp:
    from mlflow.server import constants

    from tasks.registry.client import Registry

    registry = Registry(workspace, settings.registry)
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: registry.uri,
            constants.REGISTRY_STORE_URI_ENV_VAR: registry.uri,
            constants.ARTIFACT_ROOT_ENV_VAR: str(registry.artifacts),
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
        }
    )
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server.fastapi_app import assistant_router, create_fastapi_app

    # Its chat assistant runs shell commands, and sends what it finds to a language model's host.
    assistant_router.routes.clear()
    return _behind_password(create_fastapi_app(), login_file(workspace).read_text().strip())


def listen(app: ASGIApp, listener: socket.socket, ready: Callable[[], None]) -> None:
    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                ready()

    headers = [("Content-Security-Policy", POLICY)]
    config = uvicorn.Config(app, log_level="warning", headers=headers, timeout_graceful_shutdown=5)
    Server(config).run([listener])


def _behind_password(app: ASGIApp, login: str) -> ASGIApp:
    expected = b"Basic " + base64.b64encode(login.encode())
    challenge = PlainTextResponse(
        "The user and password are in the workspace, in store/login.",
        status_code=401,
        headers={"WWW-Authenticate": 'Basic realm="Trilha"'},
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_known = scope["type"] == "lifespan" or secrets.compare_digest(
            Headers(scope=scope).get("authorization", "").encode(), expected
        )
        await (app if is_known else challenge)(scope, receive, send)

    return guarded
