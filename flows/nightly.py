"""The nightly flow: every pipeline, then one release."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from flows.settings import Settings, read_settings
from tasks.build import Build, Progress
from tasks.publish import publish_run, record_run
from tasks.steps import fingerprint
from warehouse import release
from warehouse.manifest import Manifest
from warehouse.workspace import Workspace

PIPELINES: dict[str, Callable[[Build, Settings], None]] = {}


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
    """Run the flow in this process."""
    with workspace.writing():
        settings, run_id = read_settings(workspace), release.new_id()
        workspace.ledger.append(
            "run_started",
            run_id=run_id,
            settings=settings.model_dump(mode="json"),
            program_version=version("trilha"),
        )
        build = Build(
            workspace,
            run_id,
            fingerprint(settings.shaping()),
            settings.registry,
            accept_shrink,
            settings.cluster.scheduler is not None,
            progress,
        )
        return Night(build, build_and_publish(build, settings, list(pipelines or PIPELINES)))


@flow(name="build-and-publish", validate_parameters=False)
def build_and_publish(build: Build, settings: Settings, pipelines: list[str]) -> Manifest | None:
    for name in pipelines:
        PIPELINES[name](build, settings)
    record_run(build)
    return publish(build, settings)


@task(cache_policy=NO_CACHE)
def publish(build: Build, settings: Settings) -> Manifest | None:
    return publish_run(build, settings.releases)
