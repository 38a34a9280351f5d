"""Where steps run: on this machine's cores, or on a Dask cluster."""

import os

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from tasks.settings import ClusterSettings
from warehouse.errors import InputError

CONNECT_SECONDS = 15


def task_runner(settings: ClusterSettings) -> TaskRunner:
    if settings.scheduler is None:
        return ThreadPoolTaskRunner(max_workers=os.cpu_count())
    try:
        from distributed import Client
        from prefect_dask import DaskTaskRunner
    except ModuleNotFoundError:
        step = 'Install it with `pip install ".[dask]"`, or remove cluster.scheduler.'
        raise InputError("trilha.toml", "a cluster needs prefect-dask.", step) from None
    try:
        # With no worker, the first step would wait for ever.
        with Client(settings.scheduler, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError):
        step = "Start the scheduler and its workers, or mend cluster.scheduler in trilha.toml."
        raise InputError(settings.scheduler, "no Dask scheduler with a worker answers here.", step) from None
    return DaskTaskRunner(address=settings.scheduler)
