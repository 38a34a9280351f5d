"""Take things out of the published state: a release, a dataset or a person."""

import difflib
import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tasks.runtime.publish import changes, move_aliases, publishing, recover, show_status
from tasks.settings import SharedSettings
from warehouse.errors import InputError
from warehouse.store import release
from warehouse.store.decisions import ModelLog
from warehouse.store.erasure import DEFAULT_ROSTER, Eraser, roster_key, same_person
from warehouse.store.exclusions import exclusions
from warehouse.store.manifest import DatasetState, Manifest, encode, kept_manifests, latest_manifest
from warehouse.store.workspace import Workspace


def roll_back(workspace: Workspace, settings: SharedSettings) -> list[str]:
    """Publish the previous release's data again. Returns the datasets that changed."""
    with _command(workspace, settings) as finished:
        # Whoever types it again after a kill does not mean to go two releases back.
        if finished and finished.made_by == "rollback":
            return _differing(*kept_manifests(workspace)[:2])
        current, target = _rollback_target(workspace)
        with publishing(workspace, settings.releases):
            for name in _differing(current, target):
                now, then = current.datasets.get(name), target.datasets.get(name)
                kept = {source.identity for source in then.sources} if then else set()
                withdrawn = [source for source in (now.sources if now else ()) if source.identity not in kept]
                held = current.settings if current.settings != target.settings else None
                workspace.ledger.append(
                    "rollback", dataset=name, sources=encode(withdrawn, workspace), settings=held
                )
                reason = f"the release was rolled back to {target.release_id}"
                _restore_champions(workspace, name, now, then, reason)
            _record(workspace, target, "rollback")
            # With its earlier roster, a dataset may hold someone who has been erased from that one.
            if any(
                state.roster != current.datasets.get(n, state).roster for n, state in target.datasets.items()
            ):
                Eraser(workspace).purge_store()
        return _differing(current, target)


def drop(workspace: Workspace, dataset: str, settings: SharedSettings) -> None:
    with _command(workspace, settings), publishing(workspace, settings.releases):
        known = {event["dataset"] for event in workspace.ledger.events("dataset")}
        _require_among(dataset, known, "no run has seen a dataset of this name.")
        workspace.ledger.append("drop", dataset=dataset)
        if (current := latest_manifest(workspace)) and dataset in current.datasets:
            _restore_champions(workspace, dataset, current.datasets[dataset], None, "its dataset was dropped")
            rest = {name: state for name, state in current.datasets.items() if name != dataset}
            _record(workspace, replace(current, datasets=rest, parent_id=current.release_id), "drop")


def restore(workspace: Workspace, dataset: str, settings: SharedSettings) -> None:
    with _command(workspace, settings):
        held = {name for name, each in exclusions(workspace).items() if each.stands or each.returning}
        _require_among(dataset, held, "no drop or rollback holds a dataset of this name.")
        workspace.ledger.append("restore", dataset=dataset)


def forget(
    workspace: Workspace, student_id: str, roster: str | None, settings: SharedSettings
) -> tuple[set[str], list[str]]:
    """Returns the person's rosters, and the names of the inbox files that held them."""
    with _command(workspace, settings):
        eraser = Eraser(workspace)
        found, erased = eraser.find(student_id), eraser.erased_rosters(student_id)
        rosters = {each.roster for each in found if each.roster}
        # A counsellor can flag a student who has no row.
        rosters |= {
            roster_key(e["roster"])
            for e in workspace.private_ledger.events("flag", "visit", student_id=student_id)
        }
        chosen = roster and roster_key(roster)
        if not chosen and erased and not (found or rosters):
            return erased, []
        if not chosen and not (found or rosters):
            step = (
                "Check the id. To keep out a person who has not been loaded, name their roster with --roster."
            )
            raise InputError(student_id, "the store holds no student with this id.", step)
        theirs = same_person(chosen or min(rosters, default=DEFAULT_ROSTER), found)
        # With a namesake already erased, this may be the same command again after a kill.
        if not chosen and (rosters - theirs or (rosters and erased - theirs)):
            choices = sorted(rosters | erased)
            cause = f"{len(choices)} rosters have or had this id: {', '.join(choices)}."
            raise InputError(student_id, cause, "Choose one with --roster. Nothing was erased.")
        if chosen and rosters and chosen not in rosters | erased:
            cause = f"roster {chosen} has no such student; the id is in {', '.join(sorted(rosters))}."
            raise InputError(student_id, cause, "Check the roster. Nothing was erased.")
        held = {each.output for each in found if each.roster is None or each.roster in theirs}
        names = sorted({event["name"] for event in eraser.arrivals(held)})
        eraser.record(theirs, student_id, found)
        recover(workspace, settings.releases)
        return theirs, names


@contextmanager
def _command(workspace: Workspace, settings: SharedSettings) -> Iterator[Manifest | None]:
    with workspace.writing():
        yield recover(workspace, settings.releases)
        move_aliases(workspace, settings.registry)
        show_status(workspace)


def _record(workspace: Workspace, manifest: Manifest, made_by: str) -> None:
    manifest = replace(manifest, release_id=release.new_id(), changes=changes(workspace), made_by=made_by)
    manifest.record(workspace)


def _differing(one: Manifest, other: Manifest) -> list[str]:
    names = sorted({*one.datasets, *other.datasets})
    return [name for name in names if one.datasets.get(name) != other.datasets.get(name)]


def _rollback_target(workspace: Workspace) -> tuple[Manifest, Manifest]:
    workspace.database()
    current, *earlier = kept_manifests(workspace)
    target = next((manifest for manifest in earlier if manifest.release_id == current.parent_id), None)
    if target is None:
        step = "To take a dataset out, type `trilha drop DATASET`. releases.keep sets how many are kept."
        raise InputError(current.release_id, "no earlier release is kept.", step)
    # A drop is never undone by a rollback, not even once it is lifted: the dataset loads afresh.
    drops = workspace.ledger.events("drop")
    dropped = {event["dataset"] for event in drops if event["event_id"] > target.event_id}
    datasets = {name: state for name, state in target.datasets.items() if name not in dropped}
    if datasets == current.datasets:
        cause = "this release differs from the one before only by a drop, which a rollback does not undo."
        raise InputError(current.release_id, cause, "Type `trilha restore DATASET`, then `trilha run`.")
    return current, replace(target, datasets=datasets)


def _restore_champions(
    workspace: Workspace, dataset: str, now: DatasetState | None, then: DatasetState | None, reason: str
) -> None:
    """Make the champions what they were `then`. One that the dataset only borrowed is never withdrawn."""
    models, earlier = ModelLog(workspace.ledger), then.champions if then else {}
    for name in sorted({*earlier, *(now.champions if now else ())}):
        live = models.champion(name)
        if name in earlier and earlier[name] != live:
            models.decide(name, earlier[name], "rolled_back", reason, by=getpass.getuser())
        elif name not in earlier and live and models.versions[name][live]["dataset"] == dataset:
            models.decide(name, live, "withdrawn", reason, by=getpass.getuser())


def _require_among(dataset: str, choices: set[str], cause: str) -> None:
    if dataset not in choices:
        near = difflib.get_close_matches(dataset, choices, n=1)
        step = f"Did you mean {near[0]}?" if near else "`trilha status` lists the datasets."
        raise InputError(dataset, cause, step)
