"""Take things out of the published state: a release, a dataset or a person."""

import difflib
import getpass
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from tasks.publish import make_current, news, publish, rebuild
from tasks.settings import ReleaseSettings
from warehouse.errors import InputError
from warehouse.store import release
from warehouse.store.assembly import discard_bases
from warehouse.store.erasure import purge_store, record_erasure
from warehouse.store.exclusions import holds
from warehouse.store.manifest import DatasetState, Manifest, encode, kept_manifests
from warehouse.store.workspace import Workspace

if TYPE_CHECKING:
    from tasks.registry.client import Registry


def roll_back(
    workspace: Workspace, registry: "Registry", settings: ReleaseSettings
) -> tuple[Manifest, list[str]]:
    """Publish the previous release's data again. Returns that release, and the datasets that changed."""
    current, target = _rollback_target(workspace)
    changed = sorted(
        n for n in {*current.datasets, *target.datasets} if current.datasets.get(n) != target.datasets.get(n)
    )
    for name in changed:
        now, then = current.datasets.get(name), target.datasets.get(name)
        if now is None:
            continue
        kept = {source.identity for source in then.sources} if then else set()
        workspace.ledger.append(
            "rollback",
            dataset=name,
            sources=encode(
                [asdict(source) for source in now.sources if source.identity not in kept], workspace
            ),
            settings=current.settings if current.settings != target.settings else None,
        )
        _restore_champions(registry, name, now, then, f"the release was rolled back to {target.release_id}")
    publish(workspace, replace(target, release_id=release.new_id(), news=news(workspace, [])), settings)
    return target, changed


def drop(workspace: Workspace, dataset: str, registry: "Registry", settings: ReleaseSettings) -> None:
    current = next(iter(kept_manifests(workspace)), None)
    known = {event["dataset"] for event in workspace.ledger.events("dataset")}
    if dataset not in known:
        raise _unknown(dataset, known, "no run has seen a dataset of this name.")
    workspace.ledger.append("drop", dataset=dataset)
    if current and dataset in current.datasets:
        _restore_champions(registry, dataset, current.datasets[dataset], None, "its dataset was dropped")
        rest = {name: state for name, state in current.datasets.items() if name != dataset}
        manifest = Manifest(release.new_id(), rest, current.release_id, current.settings, news(workspace, []))
        publish(workspace, manifest, settings)


def restore(workspace: Workspace, dataset: str) -> None:
    held = {
        name for name, hold in holds(workspace).items() if hold.is_dropped or hold.withdrawn or hold.settings
    }
    if dataset not in held:
        raise _unknown(dataset, held, "no drop or rollback holds a dataset of this name.")
    workspace.ledger.append("restore", dataset=dataset)


def forget(workspace: Workspace, roster: str, student_id: str, settings: ReleaseSettings) -> None:
    workspace.private_ledger.erase(roster, student_id)
    record_erasure(workspace, roster, student_id)
    finish_erasures(workspace, settings)


def finish_erasures(workspace: Workspace, settings: ReleaseSettings) -> None:
    """Carry out the erasures in the ledger. Each run calls this too, in case `forget` was killed."""
    events = workspace.ledger.events("erasure", "erasures_finished")
    if not events or events[-1]["kind"] == "erasures_finished":
        return
    purge_store(workspace)
    discard_bases(workspace)
    manifests = kept_manifests(workspace)
    # A DELETE would leave the bytes in the file's free blocks.
    for manifest in reversed(manifests):
        rebuild(workspace, manifest)
    if manifests:
        make_current(workspace, manifests[0], settings)
    workspace.ledger.append("erasures_finished")


def _rollback_target(workspace: Workspace) -> tuple[Manifest, Manifest]:
    workspace.database()
    manifests = kept_manifests(workspace)
    by_id = {manifest.release_id: manifest for manifest in manifests}
    dropped = {name for name, hold in holds(workspace).items() if hold.is_dropped}
    current = manifests[0]
    if current.parent_id not in by_id:
        raise InputError(
            current.release_id,
            "no earlier release is kept.",
            "To take a dataset out, type `trilha drop DATASET`. releases.keep sets how many are kept.",
        )
    target = by_id[current.parent_id]
    datasets = {name: state for name, state in target.datasets.items() if name not in dropped}
    if datasets == current.datasets:
        raise InputError(
            current.release_id,
            "this release differs from the one before only by a drop, which a rollback does not undo.",
            "Type `trilha restore DATASET`, then `trilha run`.",
        )
    return current, replace(target, datasets=datasets)


def _restore_champions(
    registry: "Registry", dataset: str, now: DatasetState, then: DatasetState | None, reason: str
) -> None:
    """Make the champions what they were `then`. One that the dataset only borrowed is never withdrawn."""
    for name in now.champions:
        earlier, live = then.champions.get(name) if then else None, registry.champion(name)
        if earlier is not None and earlier != live:
            registry.decide(name, earlier, "rolled_back", reason, by=getpass.getuser())
        elif earlier is None and live is not None and registry.versions(name)[live]["dataset"] == dataset:
            registry.decide(name, live, "withdrawn", reason, by=getpass.getuser())


def _unknown(dataset: str, choices: set[str], cause: str) -> InputError:
    near = difflib.get_close_matches(dataset, choices, n=1)
    return InputError(
        dataset, cause, f"Did you mean {near[0]}?" if near else "`trilha status` lists the datasets."
    )
