"""Create the deployments, run what they schedule, and say when that is paused."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.workers.process import ProcessWorker

from flows.deployments import deploy, what_is_paused
from tasks.settings import ScheduleSettings, host_of
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

WATCH_SECONDS = 60


def work(workspace: Workspace, schedule: ScheduleSettings, ready: Callable[[], None]) -> None:
    try:
        with get_client(sync_client=True) as client:
            deploy(client, workspace, schedule)
            paused = what_is_paused(client, schedule)
    except (httpx.HTTPError, RuntimeError) as error:
        if not schedule.prefect_api_url:
            raise
        answer = getattr(error, "response", None)
        raise InputError(
            f"Prefect at {host_of(schedule.prefect_api_url)}",
            f"the server answered {answer.status_code}." if answer else "the server did not answer.",
            "Check schedule.prefect_api_url, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY if it needs one.",
        ) from None
    if paused:
        _say(paused)
    ready()
    threading.Thread(target=_watch, args=(schedule, paused), daemon=True).start()
    asyncio.run(ProcessWorker(schedule.work_pool, name="trilha", limit=1).start())


def _watch(schedule: ScheduleSettings, paused: str | None) -> None:
    while True:
        time.sleep(WATCH_SECONDS)
        with suppress(httpx.HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
            if paused != (paused := what_is_paused(client, schedule)):
                _say(paused)


def _say(paused: str | None) -> None:
    text = (
        f"PAUSED: no nightly run will start until {paused} is resumed in Prefect." if paused else "Resumed."
    )
    print(text, file=sys.stderr, flush=True)
