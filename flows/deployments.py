"""The nightly deployment, and one for each pipeline. `prefect.yaml` has them for `prefect deploy`."""

import shlex
import sys
from contextlib import suppress

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

from flows.nightly import nightly
from flows.pipelines import PIPELINES
from tasks.settings import ScheduleSettings
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

ENTRYPOINT = "flows.deployments.nightly"


def deploy(client: SyncPrefectClient, workspace: Workspace, schedule: ScheduleSettings) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=schedule.work_pool, type=ProcessWorker.type, base_job_template=template)
        )
    flow_id = client.create_flow(nightly)
    for pipeline in (None, *PIPELINES):
        name, is_active = _name(pipeline or "nightly", schedule), True
        with suppress(ObjectNotFound):
            existing = client.read_deployment_by_name(f"{nightly.name}/{name}")
            # Whoever paused the schedule did not mean a restart to resume it.
            is_active = all(each.active for each in existing.schedules)
            owner = existing.parameters.get("workspace")
            # Taking over another workspace's deployment would silently end that one's nights.
            if schedule.prefect_api_url and owner not in (None, str(workspace.root)):
                step = (
                    "Give schedule.work_pool another name or, if the workspace moved, delete the deployment."
                )
                raise InputError(
                    f"{nightly.name}/{name}", f"this deployment already runs the workspace {owner}.", step
                )
        cron = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
        client.create_deployment(
            flow_id,
            name,
            description=f"Only {PIPELINES[pipeline].subject}. Other datasets stay as they are."
            if pipeline
            else "Every pipeline, then one release.",
            entrypoint=ENTRYPOINT,
            parameters={"workspace": str(workspace.root)} | ({"pipelines": [pipeline]} if pipeline else {}),
            parameter_openapi_schema=parameter_schema(nightly.fn).model_dump_for_openapi(),
            schedules=[] if pipeline else [DeploymentScheduleCreate(schedule=cron, active=is_active)],
            work_pool_name=schedule.work_pool,
            # Without a command, the worker first starts a process that looks for code to fetch and install.
            job_variables={"command": shlex.join([sys.executable, "-P", "-m", "prefect.engine"])},
        )


def what_is_paused(client: SyncPrefectClient, schedule: ScheduleSettings) -> str | None:
    """Any one of four switches in Prefect stops the nightly run."""
    deployment = client.read_deployment_by_name(f"{nightly.name}/{_name('nightly', schedule)}")
    queue = client.read_work_queue_by_name(deployment.work_queue_name or "default", schedule.work_pool)
    switches = {
        f"the deployment {deployment.name}": deployment.paused,
        f"the schedule of {deployment.name}": not any(each.active for each in deployment.schedules),
        f"the work pool {schedule.work_pool}": client.read_work_pool(schedule.work_pool).is_paused,
        f"the work queue {queue.name}": queue.is_paused,
    }
    return " and ".join(name for name, is_paused in switches.items() if is_paused) or None


def _name(deployment: str, schedule: ScheduleSettings) -> str:
    return (
        deployment
        if schedule.work_pool == ScheduleSettings().work_pool
        else f"{deployment}-{schedule.work_pool}"
    )
