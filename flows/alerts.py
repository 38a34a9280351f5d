"""Tell people of a failed night, and of new or overdue flags. They get counts: no message and no student."""

import logging
import re
import sqlite3
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

import httpx
from pydantic import ValidationError

from flows.settings import unchecked_section
from tasks.settings import AlertSettings
from warehouse.schema.conditions import IMMINENT
from warehouse.store.ledger import now
from warehouse.store.queue import live_queue
from warehouse.store.workspace import Workspace

WAITS = (0, 1, 5)


def alert_finished(workspace: Workspace, failures: int, new_flags: int) -> None:
    if failures or new_flags:
        status = "failed" if failures else "succeeded"
        text = f"Trilha's run {status}. Failures: {failures}. New flags to review: {new_flags}."
        send(workspace, text, status, failures, new_flags)


def alert_stopped(workspace: Workspace, new_flags: int = 0) -> None:
    text = "Trilha's run stopped before its end. The last release stands."
    send(
        workspace, f"{text} New flags to review: {new_flags}." if new_flags else text, "stopped", 1, new_flags
    )


def alert_overdue(workspace: Workspace, hours: float) -> None:
    """When a flag of imminent danger has waited this long, and again at that interval, at most hourly."""
    ledger, due = workspace.private_ledger, now(-timedelta(hours=hours))
    overdue = [flag for flag in live_queue(ledger).flags(priority=IMMINENT) if str(flag.raised_at) <= due]
    last = ledger.last("overdue_alert")
    is_told = last and last["at"] > now(-timedelta(hours=max(hours, 1)))
    if overdue and not (last and is_told and {flag.flag_id for flag in overdue} <= {*last["flags"]}):
        ledger.append("overdue_alert", flags=[flag.flag_id for flag in overdue])
        text = f"Flags of imminent danger that have waited over {hours:g} h for review: {len(overdue)}."
        send(workspace, text, "overdue", 0, 0)


def send(
    workspace: Workspace, text: str, status: str, failures: int, new_flags: int
) -> dict[str, str | None]:
    """Returns, for each setting that names a place, why the alert did not arrive there, or None."""
    message = {"text": text, "status": status, "failures": failures, "new_flags": new_flags}
    try:
        settings = AlertSettings.model_validate(unchecked_section(workspace, "alerts"))
        places = {"alerts.webhook_url": settings.webhook_url}
        places |= {f"address {n} of alerts.notify": url for n, url in enumerate(settings.notify, 1)}
        outcomes = {name: _deliver(url.get_secret_value(), message) for name, url in places.items() if url}
    except ValidationError:
        outcomes = {"[alerts]": "a setting there is wrong"}
    undelivered = [f"{name} ({cause})" for name, cause in outcomes.items() if cause]
    if undelivered:
        logging.getLogger(__name__).warning(f"The alert was not delivered: {'; '.join(undelivered)}.")
    # A full disk may be what the alert was about.
    with suppress(sqlite3.OperationalError):
        workspace.ledger.append("alert", undelivered=undelivered)
    return outcomes


def _deliver(url: str, message: dict[str, Any]) -> str | None:
    import apprise

    # Its log lines can quote an address, and its default pictures are fetched from its own site.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(
        app_id="Trilha", app_desc="Trilha", app_url="", image_url_mask="", image_url_logo=""
    )
    service = apprise.Apprise.instantiate(url, asset)
    if service is None and not url.startswith(("http://", "https://")):
        return "Apprise does not know this address"
    for wait in WAITS:
        time.sleep(wait)
        cause = _post(url, message) if service is None else _notify(apprise.Apprise(service), message)
        # Asking again helps only where the server was away or busy.
        if cause is None or re.fullmatch(r"HTTP 4(?!29)\d\d", cause):
            break
    return cause


def _post(url: str, message: dict[str, Any]) -> str | None:
    try:
        response = httpx.post(url, json=message, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__
    return None if response.is_success else f"HTTP {response.status_code}"


def _notify(service: Any, message: dict[str, Any]) -> str | None:
    result = service.notify(message["text"], "Trilha", "failure" if message["failures"] else "warning")
    if result:
        return None
    status = re.search(r"error=(\d{3})", " ".join(entry.message for entry in result.logs()))
    return f"HTTP {status[1]}" if status else "no answer, or a refusal"
