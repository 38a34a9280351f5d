"""The review page as an application, and the thread that serves it."""

import logging
import secrets
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from flask import Flask, Response, g, render_template, request
from flask.sessions import SecureCookieSessionInterface
from werkzeug.exceptions import HTTPException

from flows.settings import read_settings
from trilha.review_page import access, views, wording
from warehouse.errors import InputError, explain
from warehouse.store.workspace import Workspace

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Sessions(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        """uvicorn takes the scheme from a proxy on loopback."""
        return request.is_secure


def create_app(workspace: Workspace) -> Flask:
    app, settings = Flask(__name__), read_settings(workspace)
    # The key is kept nowhere, so a restart signs everyone out.
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        SESSION_COOKIE_NAME=f"trilha_{settings.review.port}",
        SESSION_COOKIE_SAMESITE="Strict",
        MAX_CONTENT_LENGTH=200_000,
    )
    app.session_interface = _Sessions()
    app.extensions["guesses"] = access.Guesses()
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}

    @app.before_request
    def prepare() -> None:
        nonlocal settings
        try:
            settings = read_settings(workspace)
        except InputError:
            logging.getLogger(__name__).warning(
                "trilha.toml has a mistake, so the page keeps its last settings."
            )
        g.workspace, g.ledger, g.settings = workspace, workspace.private_ledger, settings

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(Exception)
    def apologise(error: Exception) -> tuple[str, int]:
        # Flask would log the traceback, and an error may quote a student's words.
        if not isinstance(error, HTTPException):
            logging.getLogger(__name__).error(str(explain(error, "the review page")))
        code = error.code if isinstance(error, HTTPException) and error.code else 500
        return render_template("error.html", code=code), code

    app.register_blueprint(access.routes)
    app.register_blueprint(views.routes)
    app.jinja_env.globals.update(
        say=wording.say,
        when=wording.when,
        waited=wording.waited,
        language=wording.language,
        token=access.token,
    )
    return app


@contextmanager
def serving(workspace: Workspace, listener: socket.socket) -> Iterator[threading.Thread]:
    """No request is logged: an address would show when each counsellor looked."""
    config = uvicorn.Config(
        create_app(workspace),
        interface="wsgi",
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=5,
    )
    with warnings.catch_warnings(action="ignore"):
        config.load()
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
