"""Tell a webhook about a failed night or new flags. It gets counts: no name, no message, no student."""

import logging
import time
import tomllib

import httpx

from flows.schedule_settings import AlertSettings
from tasks.build import Build
from warehouse.store.workspace import Workspace

WAITS = (0, 1, 5)


def alert_finished(build: Build) -> None:
    failures, flags = len(build.failures()), build.counts.get("new_flags", 0)
    if failures or flags:
        status = "failed" if failures else "succeeded"
        text = f"Trilha's run {status}. Failures: {failures}. New flags to review: {flags}."
        _post(build.workspace, text=text, status=status, failures=failures, new_flags=flags)


def alert_stopped(workspace: Workspace) -> None:
    text = "Trilha's run stopped before its end. The last release stands."
    _post(workspace, text=text, status="stopped", failures=1, new_flags=0)


def _post(workspace: Workspace, **message: object) -> None:
    try:
        # This section alone, since a mistake in another may be what stopped the run.
        section = tomllib.loads(workspace.settings_file.read_text("utf-8-sig")).get("alerts", {})
        url = AlertSettings.model_validate(section).webhook_url
    except (OSError, ValueError):
        return
    if url is None:
        return
    for wait in WAITS:
        time.sleep(wait)
        try:
            response = httpx.post(url.get_secret_value(), json=message, timeout=10)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = type(error).__name__
            continue
        if response.is_success:
            return
        cause = f"HTTP {response.status_code}"
        if not response.is_server_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
            break
    logging.getLogger(__name__).warning(f"The alert was not delivered ({cause}). Check alerts.webhook_url.")
