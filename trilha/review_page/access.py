"""Who is asking. Every request is checked against the ledger, so a revoked login stops at once."""

import re
import secrets
import threading
import time
from collections import defaultdict

from flask import (
    Blueprint,
    abort,
    current_app,
    flash,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue

from trilha.review_page.phrases import LANGUAGES
from warehouse.store.counsellors import authenticate, counsellors

MAX_GUESSES, GUESS_SECONDS = 5, 15 * 60
SESSION_SECONDS, IDLE_SECONDS = 12 * 3600, 3600
OPEN_TO_ALL = ("access.login", "access.sign_in", "access.choose_language")

routes = Blueprint("access", __name__)


class Guesses:
    """Counted by name, whether or not it has a login, and before the password is tried."""

    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self.lock = threading.Lock()
        self.hashing = threading.Semaphore(2)
        """A hash takes 32 MB, so a flood of guesses must wait its turn."""

    def allow(self, name: str) -> bool:
        with self.lock:
            since = time.monotonic() - GUESS_SECONDS
            recent = {key: [at for at in times if at > since] for key, times in self.times.items()}
            self.times = defaultdict(list, {key: times for key, times in recent.items() if times})
            if is_allowed := len(self.times[name]) < MAX_GUESSES:
                self.times[name].append(time.monotonic())
            return is_allowed

    def forgive(self, name: str) -> None:
        with self.lock:
            self.times.pop(name, None)


def token() -> str:
    """Every form carries it, and another site cannot read it."""
    return session.setdefault("token", secrets.token_urlsafe())


@routes.before_app_request
def admit() -> ResponseReturnValue | None:
    if request.endpoint == "static":
        return None
    found = counsellors(g.ledger).get(session.get("name", ""))
    is_current = (
        found
        and found.since == session["login"]
        and time.time() < min(session["began"] + SESSION_SECONDS, session["last"] + IDLE_SECONDS)
        and not g.ledger.events("signed_out", session=session["id"])
    )
    g.counsellor = found if is_current else None
    if not is_current and request.endpoint not in OPEN_TO_ALL:
        if request.method == "POST":
            flash("not_saved")
        return redirect(url_for("access.login"), 303)
    if request.method == "POST" and not secrets.compare_digest(
        request.form.get("token", "").encode(), token().encode()
    ):
        abort(400)
    session["last"] = time.time() if is_current else 0
    return None


@routes.get("/login")
def login() -> ResponseReturnValue:
    return redirect(url_for("views.queue")) if g.counsellor else render_template("login.html")


@routes.post("/login")
def sign_in() -> ResponseReturnValue:
    name, guesses = request.form["name"].strip().lower()[:100], current_app.extensions["guesses"]
    if not guesses.allow(name):
        return render_template("login.html", trouble="too_many_guesses"), 429
    with guesses.hashing:
        found = authenticate(g.ledger, name, request.form["password"].strip())
    if not found:
        return render_template("login.html", trouble="wrong_login"), 401
    guesses.forgive(name)
    session.update(name=name, login=found.since, id=secrets.token_hex(16), token=secrets.token_urlsafe())
    session.update(began=time.time(), last=time.time())
    return redirect(url_for("views.queue"), 303)


@routes.post("/logout")
def sign_out() -> ResponseReturnValue:
    """Recorded, so that a copy of the cookie ends too."""
    g.ledger.append("signed_out", session=session.pop("id"))
    del session["name"]
    return redirect(url_for("access.login"), 303)


@routes.post("/language")
def choose_language() -> ResponseReturnValue:
    if request.form["language"] in LANGUAGES:
        session["language"] = request.form["language"]
    back = request.form["back"]
    return redirect(back if re.fullmatch(r"/students/\d+|/safeguards", back) else url_for("views.queue"), 303)
