"""The nightly flow: every pipeline, then one release."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

from flows.alerts import alert_finished, alert_stopped
from flows.conditions import conditions
from flows.exams import exams
from flows.institutions import institutions
from flows.runners import task_runner
from flows.settings import Settings, read_settings
from tasks.build import Build, Progress, explain
from tasks.housekeeping import finish_erasures
from tasks.publish import publish_run, record_run
from tasks.steps import fingerprint
from warehouse.store import release
from warehouse.store.manifest import Manifest
from warehouse.store.workspace import Workspace

PIPELINES: dict[str, Flow[[Build, Settings], None]] = {
    "exams": exams,
    "conditions": conditions,
    "institutions": institutions,
}


@dataclass(frozen=True)
class Night:
    build: Build
    release: Manifest | None
    """None when there was nothing new to publish."""

    @property
    def failures(self) -> list[str]:
        return self.build.failures()


def run_night(
    workspace: Workspace,
    pipelines: Sequence[str] | None = None,
    accept_shrink: bool = False,
    progress: Progress = lambda dataset, step, seconds: None,
) -> Night:
    """Run the flow in this process, and alert if it failed or raised flags."""
    try:
        night = _run_alone(workspace, pipelines, accept_shrink, progress)
    except Exception:
        alert_stopped(workspace)
        raise
    alert_finished(night.build)
    return night


def _run_alone(
    workspace: Workspace, pipelines: Sequence[str] | None, accept_shrink: bool, progress: Progress
) -> Night:
    with workspace.writing():
        settings, run_id = read_settings(workspace), release.new_id()
        try:
            workspace.ledger.append(
                "run_started", run_id=run_id, settings=settings.recorded(), program_version=version("trilha")
            )
            release.check_groups(settings.releases.analysts_group, settings.releases.counsellors_group)
            finish_erasures(workspace, settings.releases)
            build = Build(
                workspace,
                run_id,
                fingerprint(settings.shaping()),
                settings.registry,
                accept_shrink,
                settings.cluster.scheduler is not None,
                progress,
            )
            release.require_space(workspace, build.arriving_bytes)
            return Night(build, build_and_publish(build, settings, list(pipelines or PIPELINES)))
        except Exception as error:
            refusal = explain(error, str(workspace.root), private=True)
            # A full disk may have no room for the record either.
            with suppress(sqlite3.OperationalError):
                workspace.ledger.append("run_stopped", run_id=run_id, failures=[str(refusal)])
            raise refusal from None


@flow(name="build-and-publish", validate_parameters=False)
def build_and_publish(build: Build, settings: Settings, pipelines: list[str]) -> Manifest | None:
    runner = task_runner(settings.cluster)
    for name in pipelines:
        try:
            PIPELINES[name].with_options(task_runner=runner)(build, settings)
        except Exception as error:
            build.abandon(name, error)
    record_run(build)
    return publish(build, settings)


@task(cache_policy=NO_CACHE)
def publish(build: Build, settings: Settings) -> Manifest | None:
    with build.timing("release", "publish"):
        try:
            return publish_run(build, settings.releases)
        except Exception as error:
            refusal = explain(error, "publishing", private=True)
    raise refusal
