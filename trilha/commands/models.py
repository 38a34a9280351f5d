"""`trilha models`: review the registry."""

import getpass
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.errors import InputError
from warehouse.schema.conditions import CONCERN_ROLE
from warehouse.store.workspace import Workspace

if TYPE_CHECKING:
    from tasks.registry.client import Registry

app = typer.Typer(help="List, compare, promote and roll back registered models.", no_args_is_help=True)

Model = Annotated[
    str | None,
    typer.Argument(
        help="NAME or NAME/VERSION. Without it: the one model, or the two text models, with a challenger."
    ),
]
Reason = Annotated[str, typer.Option(help="Why. It is kept in meta.model_decisions, which analysts read.")]


@app.command("list")
def list_models(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Every version of every model, with its aliases and gates."""
    place = open_workspace(workspace)
    place.require()
    if not place.ledger.last("model"):
        say("No model has been registered here. Put files in the inbox and type `trilha run`.")
        return
    registry, rows = _registry(place), []
    for name in registry.log.names:
        aliases = registry.aliases(name)
        decided = {event["version"]: event for event in registry.log.decisions[name]}
        for version, entry in sorted(registry.log.versions[name].items()):
            last = decided.get(version)
            rows.append(
                (
                    f"{name}/{version}",
                    ", ".join(alias for alias, number in aliases.items() if number == version),
                    "passed" if entry["passed"] else "failed",
                    entry["at"][:10],
                    f"{last['decision']} by {last['by']}: {last['reason']}"
                    if last
                    else "its run did not publish",
                )
            )
    print_table(("model", "alias", "gates", "trained", "last decision"), rows)


@app.command()
def compare(
    model: Model = None,
    against: Annotated[int | None, typer.Option(help="The other version, if not the champion.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Score a version (by default the challenger) and the champion on the same held-out data."""
    from tasks.registry import review

    place = open_workspace(workspace)
    registry = _registry(place)
    for name, version in review.resolve(registry, model):
        _compare(place, registry, name, version, against)


def _compare(
    place: Workspace, registry: "Registry", name: str, version: int | None, against: int | None
) -> None:
    from tasks.registry import review
    from tasks.registry.candidate import Gate

    versions, aliases = review.contenders(registry, name, version, against), registry.aliases(name)
    scores = review.evaluate(place, registry, name, versions)
    roles = {number: f" ({alias})" for alias, number in aliases.items()}
    header = [f"version {number}{roles.get(number, '')}" for number in versions]
    metrics = dict.fromkeys(metric for score in scores for metric in score)
    print_table(
        ("metric", *header),
        ((metric, *(_interval(score.get(metric)) for score in scores)) for metric in metrics),
        title=f"{name} on today's held-out data, with 95% intervals",
    )
    gates = [
        (number, "passed" if gate.passed else "FAILED", gate)
        for number in versions
        for gate in (Gate(**fields) for fields in registry.log.versions[name][number]["gates"])
    ]
    print_table(("version", "result", "gate"), gates, title="Gates, as measured in training")


@app.command()
def promote(reason: Reason, model: Model = None, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Make a version (by default the challenger) the champion."""
    from tasks.registry import review

    place = open_workspace(workspace)
    with place.writing():
        registry = _registry(place)
        targets = {n: review.promotion_target(registry, n, v) for n, v in review.resolve(registry, model)}
        for name, version in targets.items():
            if name.endswith(f".{CONCERN_ROLE}"):
                _require_must_flag_texts(place, registry, name, version)
        for name, version in targets.items():
            _decide(registry, name, version, "promoted", reason)


@app.command()
def rollback(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    reason: Reason = "rolled back from the command line",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Make the previous champion the champion again."""
    from tasks.registry import review

    place = open_workspace(workspace)
    with place.writing():
        registry = _registry(place)
        [(name, version)] = review.resolve(registry, model)
        _decide(registry, name, version or review.previous_champion(registry, name), "rolled_back", reason)


def _require_must_flag_texts(place: Workspace, registry: "Registry", name: str, version: int) -> None:
    """Some may have been marked since the version passed its gates."""
    from tasks.conditions.must_flag import school_list

    if (school := school_list(place.private_ledger)).must_flag:
        with tempfile.TemporaryDirectory() as scratch:
            missed = len(school.missed(registry.download(name, version, Path(scratch))))
        if missed:
            cause = f"it misses {missed} of the school's must-flag texts, so it cannot serve."
            raise InputError(
                f"{name}/{version}", cause, "Add a phrase for each: see `trilha safeguards list`."
            )


def _decide(registry: "Registry", name: str, version: int, decision: str, reason: str) -> None:
    if not reason.strip():
        raise InputError("--reason", "it is empty.", "Say why: the decision is kept for good.")
    # A move made in MLflow is recorded first. If that move is the mistake being mended, it is refused.
    with suppress(InputError):
        registry.champion(name)
    if not registry.holds(name, version):
        raise InputError(
            f"{name}/{version}", "MLflow does not hold this version.", "Choose another, or type `trilha run`."
        )
    registry.log.decide(name, version, decision, reason, by=getpass.getuser())
    registry.move_aliases()
    say(f"{name}/{version} is the champion. The next `trilha run` makes the tables with it.")


def _registry(place: Workspace) -> "Registry":
    from flows.settings import read_settings
    from tasks.registry.client import Registry

    place.require()
    if not place.ledger.last("model"):
        raise InputError(str(place.root), "no model has been registered here.", "Type `trilha run` first.")
    return Registry(place, read_settings(place).registry)


def _interval(estimate: tuple[float, float, float] | None) -> str:
    return "" if estimate is None else "{:.4f} ({:.4f} to {:.4f})".format(*estimate)
