"""Create the work pool and the deployments of `prefect.yaml`, then run what they schedule."""

import asyncio
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import yaml
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

from flows.deployments import nightly
from flows.schedule_settings import ScheduleSettings
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace


def declared_deployments() -> list[dict[str, Any]]:
    """A wheel holds the file inside `flows`, and a checkout beside it."""
    places = (folder / "prefect.yaml" for folder in Path(__file__).parents[1:3])
    return yaml.safe_load(next(filter(Path.exists, places)).read_text())["deployments"]


def work(workspace: Workspace, schedule: ScheduleSettings, ready: Callable[[], None]) -> None:
    try:
        with get_client(sync_client=True) as client:
            deploy(client, workspace, schedule)
    except (httpx.HTTPError, RuntimeError) as error:
        if not schedule.prefect_api_url:
            raise
        answer = getattr(error, "response", None)
        raise InputError(
            f"Prefect at {urlsplit(schedule.prefect_api_url).netloc.rpartition('@')[2]}",
            f"the server answered {answer.status_code}." if answer else "the server did not answer.",
            "Check schedule.prefect_api_url, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY if it needs one.",
        ) from None
    ready()
    asyncio.run(ProcessWorker(schedule.work_pool, name="trilha", limit=1).start())


def deploy(client: SyncPrefectClient, workspace: Workspace, schedule: ScheduleSettings) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=schedule.work_pool, type=ProcessWorker.type, base_job_template=template)
        )
    flow_id = client.create_flow(nightly)
    cron = DeploymentScheduleCreate(schedule=CronSchedule(cron=schedule.cron, timezone=schedule.timezone))
    for declared in declared_deployments():
        is_usual_pool = schedule.work_pool == declared["work_pool"]["name"]
        name = declared["name"] if is_usual_pool else f"{declared['name']}-{schedule.work_pool}"
        if schedule.prefect_api_url:
            _require_ours(client, f"{nightly.name}/{name}", workspace)
        client.create_deployment(
            flow_id,
            name,
            description=declared["description"],
            entrypoint=declared["entrypoint"],
            parameters={"workspace": str(workspace.root), **declared.get("parameters", {})},
            parameter_openapi_schema=parameter_schema(nightly.fn).model_dump_for_openapi(),
            schedules=[cron] if "schedules" in declared else [],
            work_pool_name=schedule.work_pool,
            # Without a command, the worker first starts a process that looks for code to fetch and install.
            job_variables={"command": shlex.join([sys.executable, "-P", "-m", "prefect.engine"])},
        )


def _require_ours(client: SyncPrefectClient, name: str, workspace: Workspace) -> None:
    """Taking over another workspace's deployment would silently end that one's nights."""
    with suppress(ObjectNotFound):
        owner = client.read_deployment_by_name(name).parameters.get("workspace")
        if owner not in (None, str(workspace.root)):
            raise InputError(
                name,
                f"this deployment already runs the workspace {owner}.",
                "Give schedule.work_pool another name or, if the workspace moved, delete the deployment.",
            )
