"""Which Prefect API a run from the command line reports to."""

import os
from urllib.parse import urlsplit

from flows import temporary_server
from flows.settings import Settings
from warehouse.errors import InputError


def use_prefect_api(settings: Settings) -> None:
    """The one that the settings or PREFECT_API_URL name, or else a temporary one."""
    # The run prints its own progress and failures; Prefect would add a traceback to each.
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    if url := settings.schedule.prefect_api_url or os.environ.get("PREFECT_API_URL"):
        os.environ["PREFECT_API_URL"] = url
        _require_answer(url)
    else:
        temporary_server.start()


def _require_answer(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise InputError(
                f"Prefect at {urlsplit(url).netloc.rpartition('@')[2]}",
                "the server did not answer.",
                "Start it, or mend schedule.prefect_api_url in trilha.toml or PREFECT_API_URL.",
            )
