"""Which Prefect API a run from the command line reports to."""

import os

from flows import temporary_server
from tasks.settings import host_of
from warehouse.errors import InputError


def use_prefect_api(url: object = None) -> None:
    """The one given, or that PREFECT_API_URL names, or a temporary one. Call before importing Prefect."""
    # The run prints its own progress and failures.
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    if not (url := url or os.environ.get("PREFECT_API_URL")):
        temporary_server.start()
        return
    os.environ["PREFECT_API_URL"] = str(url)
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            step = "Start it, or mend schedule.prefect_api_url in trilha.toml or PREFECT_API_URL."
            raise InputError(f"Prefect at {host_of(str(url))}", "the server did not answer.", step)
