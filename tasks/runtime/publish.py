"""Make a release current. Runs and commands all end here, and each takes effect whole or not at all.

The release is built while a transaction of the ledger is open. A kill before the commit has changed nothing.
After it, whatever writes next finds the release that is not yet current, and switches to it.
"""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from tasks.runtime.fingerprint import fingerprint
from tasks.settings import RegistrySettings, ReleaseSettings, SharedSettings
from warehouse.errors import InputError, explain
from warehouse.schema import catalog
from warehouse.store import release, retention
from warehouse.store.assembly import discard_base
from warehouse.store.decisions import ModelLog
from warehouse.store.erasure import Eraser
from warehouse.store.manifest import Manifest, kept_manifests, latest_manifest
from warehouse.store.status import standing_findings
from warehouse.store.workspace import Workspace, database_name


@contextmanager
def publishing(workspace: Workspace, settings: ReleaseSettings) -> Iterator[None]:
    """What is added to the ledger inside takes effect together, with the manifest that it records, if any."""
    with workspace.ledger.transaction():
        yield
        if (manifest := latest_manifest(workspace)) and not _is_built(workspace, manifest):
            _build(workspace, manifest)
    if manifest:
        release.grant(workspace, settings.analysts_group, settings.counsellors_group)
        release.switch(workspace, manifest)


def recover(workspace: Workspace, settings: ReleaseSettings) -> Manifest | None:
    """Finish what a killed run or command had committed. Returns the release that was not yet current."""
    manifest, erasure = latest_manifest(workspace), workspace.ledger.last("erasure", "erasures_finished")
    waiting = manifest if manifest and workspace.current.resolve() != manifest.folder(workspace) else None
    if is_erasing := erasure and erasure["kind"] == "erasure":
        _carry_out_erasures(workspace)
    if waiting or is_erasing:
        with publishing(workspace, settings):
            pass
    if is_erasing:
        workspace.ledger.append("erasures_finished")
    return waiting


def expire(workspace: Workspace, settings: SharedSettings) -> None:
    """Erase what is past `review.keep_days` from the store and every kept release, or finish doing so."""
    if settings.review.keep_days is not None:
        retention.record_expiry(workspace, settings.review.keep_days)
    if retention.is_expiring(workspace.private_ledger):
        retention.purge_expired(workspace)
        discard_base(workspace.private)
        for manifest in kept_manifests(workspace):
            release.rebuild_restricted(workspace, manifest)
        release.grant(workspace, settings.releases.analysts_group, settings.releases.counsellors_group)
        workspace.private_ledger.append("expiry_finished")


def move_aliases(workspace: Workspace, settings: RegistrySettings) -> None:
    """A release stands without MLflow: if the aliases lag, `status` says so and the next run tries again."""
    if ModelLog(workspace.ledger).ahead_of_aliases():
        from tasks.registry.client import Registry

        with suppress(InputError):
            Registry(workspace, settings).move_aliases()


def record_start(workspace: Workspace, run_id: str, settings: dict[str, Any]) -> None:
    workspace.ledger.append(
        "run_started", run_id=run_id, settings=settings, program_version=version("trilha")
    )


def record_stop(workspace: Workspace, run_id: str, error: InputError | None) -> None:
    """A run ended early: for this error or, with none, because it was cancelled."""
    # A full disk may have no room for the record either.
    with suppress(sqlite3.OperationalError):
        if not workspace.ledger.events("run_started", run_id=run_id):
            record_start(workspace, run_id, {})
        if error or not workspace.ledger.events("run_finished", run_id=run_id):
            failures = [str(error)] if error else []
            workspace.ledger.append("run_stopped", run_id=run_id, failures=failures, was_cancelled=not error)


def changes(workspace: Workspace) -> str:
    """Differs when a release would differ although its datasets do not."""
    failures = [finding.text for finding in standing_findings(workspace.ledger) if finding.fails_the_run]
    decision = workspace.ledger.last("model_decision")
    return fingerprint([sorted(failures), decision and decision["event_id"], sorted(catalog.DECLARED)])


def show_status(workspace: Workspace) -> None:
    """Bring up to date the files of the current release that say how things stand."""
    from tasks.reports.site import write_overview

    # They are for reading: a fault in them must not hide what the run itself has to say.
    try:
        for manifest in kept_manifests(workspace):
            if manifest.folder(workspace) == workspace.current.resolve():
                write_overview(workspace, manifest, manifest.folder(workspace))
    except Exception as error:
        logging.getLogger(__name__).warning(str(explain(error, "the report")))


def _carry_out_erasures(workspace: Workspace) -> None:
    manifests = kept_manifests(workspace)
    # Leftovers of refused files and killed runs may have no roster yet, so they go whole.
    release.prune(workspace, len(manifests), set())
    Eraser(workspace).purge_store()
    for restricted in (False, True):
        discard_base(workspace.area(restricted))
    # A DELETE would leave the bytes in the file's free blocks.
    for manifest in reversed(manifests):
        _build(workspace, manifest)


def _is_built(workspace: Workspace, manifest: Manifest) -> bool:
    return all(
        (manifest.folder(workspace) / database_name(restricted)).exists() for restricted in (False, True)
    )


def _build(workspace: Workspace, manifest: Manifest) -> None:
    from tasks.reports.site import write_report

    release.build_release(workspace, manifest, partial(write_report, workspace, manifest))
