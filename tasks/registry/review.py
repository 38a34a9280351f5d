"""What a reviewer asks of the registry: which versions are meant, and how they score on the same data."""

import difflib
import tempfile
from pathlib import Path

from models.estimates import Estimate
from tasks.registry.client import CHALLENGER, CHAMPION, Registry
from tasks.registry.pyfunc import load_served
from warehouse.errors import InputError
from warehouse.schema.conditions import CONCERN_ROLE, ROLE
from warehouse.store.manifest import latest_manifest
from warehouse.store.workspace import Workspace

LISTED = "`trilha models list` shows the models and their versions."


def resolve(registry: Registry, text: str | None) -> list[tuple[str, int | None]]:
    """NAME or NAME/VERSION as a name and a version.

    No text means the one model that has a challenger, or the two that a new corpus gives one together.
    """
    names = registry.log.names
    if text is None:
        waiting = [name for name in names if CHALLENGER in registry.aliases(name)]
        if len(waiting) != 1 and {name.rpartition(".")[2] for name in waiting} != {ROLE, CONCERN_ROLE}:
            cause = f"{len(waiting)} models have a challenger."
            raise InputError("trilha models", cause, f"Name one of: {', '.join(waiting or names)}.")
        return [(name, None) for name in waiting]
    name, _, number = text.partition("/")
    if name not in names:
        near = [n for n in names if name in n] or difflib.get_close_matches(name, names, n=1)
        step = f"Did you mean {' or '.join(near)}?" if near else LISTED
        raise InputError(name, "no model has this name.", step)
    if number and number not in map(str, registry.log.versions[name]):
        raise InputError(text, "the model has no such version.", LISTED)
    return [(name, int(number) if number else None)]


def contenders(registry: Registry, name: str, version: int | None, against: int | None) -> list[int]:
    """The champion, and the challenger or else the newest other version, unless others are named."""
    aliases, known = registry.aliases(name), registry.log.versions[name]
    first = aliases.get(CHAMPION) if against is None else against
    second = version or aliases.get(CHALLENGER) or max(known.keys() - {first}, default=None)
    chosen = [number for number in dict.fromkeys((first, second)) if number is not None]
    for number in set(chosen) - known.keys():
        raise InputError(f"{name}/{number}", "the model has no such version.", LISTED)
    return chosen


def evaluate(
    workspace: Workspace, registry: Registry, name: str, versions: list[int]
) -> list[dict[str, Estimate]]:
    """Each version, as fetched from MLflow, on the held-out rows of its dataset as last published."""
    dataset, manifest = registry.log.versions[name][versions[0]]["dataset"], latest_manifest(workspace)
    if manifest is None or dataset not in manifest.datasets:
        cause = f"its dataset, {dataset}, is not in the current release, so there is nothing to score it on."
        raise InputError(name, cause, "`trilha status` says why. meta.models has its figures from training.")
    with tempfile.TemporaryDirectory() as scratch:
        folders = [registry.download(name, version, Path(scratch, str(version))) for version in versions]
        return [load_served(folder).evaluate(manifest.datasets[dataset].used) for folder in folders]


def promotion_target(registry: Registry, name: str, version: int | None) -> int:
    version = version or registry.aliases(name).get(CHALLENGER)
    if version is None:
        raise InputError(name, "it has no challenger.", f"Name a version, as in {name}/1. {LISTED}")
    return version


def previous_champion(registry: Registry, name: str) -> int:
    """The champion before this one. Each further rollback goes further back."""
    line: list[int] = []
    for event in registry.log.decisions[name]:
        if event["decision"] == "rolled_back" and event["live"] in line:
            del line[line.index(event["live"]) + 1 :]
        elif event["live"] is not None and line[-1:] != [event["live"]]:
            line.append(event["live"])
    # The alias itself, since it may have been moved in MLflow after the last recorded decision.
    live = registry.aliases(name).get(CHAMPION)
    earlier = [version for version in line if version != live]
    if not earlier:
        raise InputError(
            name, "it has had no earlier champion.", f"Promote a version by its number. {LISTED}"
        )
    return earlier[-1]
