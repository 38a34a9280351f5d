"""Which Prefect API a run from the command line reports to."""

import os

from flows import temporary_server
from flows.settings import Settings


def use_prefect_api(settings: Settings) -> None:
    """The one that the settings or PREFECT_API_URL name, or else a temporary one. Call before importing Prefect."""
    # The run prints its own progress and failures; Prefect would add a traceback to each.
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    url = settings.schedule.prefect_api_url
    if url:
        os.environ["PREFECT_API_URL"] = url
    elif not os.environ.get("PREFECT_API_URL"):
        temporary_server.start()
