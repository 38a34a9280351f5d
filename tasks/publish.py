"""End a run: record it, and publish a release if it has anything new."""

from dataclasses import asdict, replace
from pathlib import Path

from tasks.build import Build
from tasks.settings import ReleaseSettings
from tasks.steps import fingerprint
from warehouse.schema import catalog
from warehouse.schema.meta import CHECKS
from warehouse.store import release
from warehouse.store.manifest import Manifest, encode
from warehouse.store.workspace import Workspace, database_name


def record_run(build: Build) -> None:
    refused = [output for scope in build.scopes.values() for output in scope.failed_checks]
    build.workspace.ledger.append(
        "run_finished",
        run_id=build.run_id,
        failures=build.failures(),
        failed_datasets=[name for name, scope in build.scopes.items() if scope.failure],
        failed_checks=[row for out in refused for row in out.read(CHECKS).to_pylist() if not row["passed"]],
        refused_outputs={
            name: encode([output.path for output in scope.failed_checks], build.workspace)
            for name, scope in build.scopes.items()
            if scope.failed_checks
        },
        notes=[asdict(note) for note in build.notes],
        counts=build.counts,
        timings=build.timings,
    )


def publish_run(build: Build, settings: ReleaseSettings) -> Manifest | None:
    """Returns the new release, or None when the last one already says everything."""
    workspace, previous, states = build.workspace, build.previous, build.states()
    told = news(workspace, build.failures())
    manifest = None
    if previous and (states, told) == (previous.datasets, previous.news):
        make_current(workspace, previous, settings)
    elif states or previous:
        parent = None
        if previous:
            parent = previous.parent_id if states == previous.datasets else previous.release_id
        manifest = Manifest(build.run_id, states, parent, build.settings_fingerprint, told)
        publish(workspace, manifest, settings)
    in_use = {output.path for scope in build.scopes.values() for output in scope.used}
    release.prune(workspace, settings.keep, in_use)
    return manifest


def news(workspace: Workspace, failures: list[str]) -> str:
    """Changes when a release would differ although its datasets do not."""
    decisions = [event["event_id"] for event in workspace.ledger.latest("model_decision")]
    return fingerprint([failures, decisions, [table.definition() for table in catalog.TABLES]])


def publish(workspace: Workspace, manifest: Manifest, settings: ReleaseSettings) -> None:
    """The ledger's entry is the moment of truth: a kill just after it is made good by the next command."""
    rebuild(workspace, replace(manifest, event_id=0))
    manifest.record(workspace)
    make_current(workspace, manifest, settings)


def make_current(workspace: Workspace, manifest: Manifest, settings: ReleaseSettings) -> None:
    if not all(
        (manifest.folder(workspace) / database_name(restricted)).exists() for restricted in (False, True)
    ):
        rebuild(workspace, manifest)
    release.grant(workspace, settings.analysts_group, settings.counsellors_group)
    release.switch(workspace, manifest)


def rebuild(workspace: Workspace, manifest: Manifest) -> None:
    def add_reports(folder: Path) -> None:
        from tasks.reports.site import write_report

        # A release that is being made again keeps its report.
        if not manifest.folder(workspace).exists():
            write_report(workspace, manifest, folder)

    release.build_release(workspace, manifest, add_reports)
