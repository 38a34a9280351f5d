"""Gate a trained model, register it, and fetch the champion that makes the tables."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tasks.registry.candidate import Champion, TrainedModel
from tasks.registry.pyfunc import MODEL, POINTER
from tasks.runtime.fingerprint import fingerprint
from tasks.runtime.run import DatasetRun, Run
from warehouse.store.manifest import Source
from warehouse.store.outputs import Draft, Output


@dataclass(frozen=True)
class Registration:
    failed_gates: str
    champion: Champion | None
    """After a failed gate this is an earlier version, if there is one."""


def register(
    dataset: DatasetRun,
    role: str,
    trained: Output[TrainedModel],
    waits_for_review: bool = False,
    sources: Sequence[Source] | None = None,
) -> Registration:
    """Register a step's `candidate` as DATASET.ROLE. If it passes its gates it makes tonight's tables, and
    becomes the champion when they are published. With `waits_for_review`, it challenges an existing one.

    `sources` are the files that it learned from, where those are not the dataset's own.
    """
    inputs = {source.name: source.checksum for source in (dataset.sources if sources is None else sources)}
    champion = dataset.registry_task(f"register_{role}", _register, role, trained, waits_for_review, inputs)
    return Registration(trained.result.failed_gates, champion)


def champion_of(lender: str, role: str, dataset: DatasetRun) -> Champion | None:
    """Another dataset's champion, as tonight's release will have it."""
    return dataset.registry_task(f"fetch_{role}", _borrow, lender, role)


def published_champion(dataset: DatasetRun, role: str) -> Champion | None:
    """The version that made the dataset's tables in the current release."""
    for name, version in dataset.published.champions.items() if dataset.published else ():
        if (
            name.endswith(f".{role}")
            and dataset.run.models.versions[name][version]["dataset"] == dataset.name
        ):
            return _in_store(dataset, name, version)
    return None


def _register(
    dataset: DatasetRun, role: str, trained: Output[TrainedModel], waits: bool, inputs: dict[str, str]
) -> Champion | None:
    run = dataset.run
    with run.lock:
        name = _name(run, dataset.name, role)
        if name != _usual_name(dataset.name, role):
            dataset.say(f"Its {role} model is {name} in MLflow, where another workspace has the usual name.")
        live, version = run.registry.champion(name), _known_version(run, name, trained)
        # The gates speak once for each arrival of a version: what a reviewer decides after that stands.
        if version is None or version != _last_gated(dataset, name):
            dataset.require_flow()
            with run.timing(dataset.name, f"register_{role}"):
                version = (
                    version or _twin(dataset, name, trained, inputs) or _add(dataset, name, trained, inputs)
                )
            if version == _last_gated(dataset, name):
                pass
            elif failed := trained.result.failed_gates:
                run.models.decide(name, version, "rejected", failed, by="gates")
                dataset.say(f"Model {name}/{version} was rejected: {failed}.")
            elif waits and live not in (None, version):
                reason = "passed its gates, and waits for `trilha models promote`"
                run.models.decide(name, version, "challenger", reason, by="gates")
            else:
                live = dataset.promotions[name] = version
        return _fetch(dataset, name, live) if live else None


def _borrow(dataset: DatasetRun, lender: str, role: str) -> Champion | None:
    run = dataset.run
    with run.lock:
        name, owner = _name(run, lender, role), run.datasets.get(lender)
        version = (
            owner.promotions.get(name) if owner and not owner.has_failed else None
        ) or run.registry.champion(name)
        return _fetch(dataset, name, version) if version else None


def _usual_name(dataset: str, role: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", dataset)[:200]
    return f"{plain}.{role}" if plain == dataset else f"{plain}-{fingerprint(dataset)[:6]}.{role}"


def _name(run: Run, dataset: str, role: str) -> str:
    """DATASET.ROLE, with a prefix where a shared registry has another workspace's model of that name."""
    ledger, usual = run.workspace.ledger, _usual_name(dataset, role)
    prefixed = ledger.events("model_prefix")
    own = [event["prefix"] for event in prefixed if event["model"] == usual]
    choices = [own[-1] if own else "", *(event["prefix"] for event in prefixed[-1:]), f"{run.run_id[-4:]}."]
    prefix = next(prefix for prefix in choices if not run.registry.is_anothers(prefix + usual))
    if prefix != choices[0]:
        ledger.append("model_prefix", model=usual, prefix=prefix)
    return prefix + usual


def _known_version(run: Run, name: str, trained: Output) -> int | None:
    entries = [*run.models.versions[name].values(), *run.workspace.ledger.events("model_twin", model=name)]
    numbers = (entry["version"] for entry in entries if entry["fingerprint"] == trained.fingerprint)
    return next((number for number in numbers if run.registry.holds(name, number)), None)


def _twin(
    dataset: DatasetRun, name: str, trained: Output[TrainedModel], inputs: dict[str, str]
) -> int | None:
    """A version that is this very model. An upgrade trains everything again, and should replace none."""

    def record(evidence: dict, checksums: list[str]) -> object:
        facts = [sorted(checksums), *(evidence[key] for key in ("parameters", "metrics", "gates"))]
        return json.loads(json.dumps(facts), parse_constant=str)  # so that NaN equals NaN

    def files(folder: Path) -> dict[Path, bytes]:
        return {
            f.relative_to(folder): f.read_bytes()
            for f in folder.rglob("*")
            if f.is_file() and f.name != POINTER
        }

    run, ours = dataset.run, record(trained.result.evidence, [*inputs.values()])
    for version, entry in sorted(run.models.versions[name].items(), reverse=True):
        if record(entry, [*entry["input_checksums"].values()]) == ours and run.registry.holds(name, version):
            with tempfile.TemporaryDirectory() as scratch:
                if files(run.registry.download(name, version, Path(scratch))) == files(trained.path / MODEL):
                    run.workspace.ledger.append(
                        "model_twin", model=name, version=version, fingerprint=trained.fingerprint
                    )
                    return version
    return None


def _add(dataset: DatasetRun, name: str, trained: Output[TrainedModel], inputs: dict[str, str]) -> int:
    return dataset.run.registry.add_version(
        name,
        trained,
        dataset=dataset.name,
        run_id=dataset.run.run_id,
        fingerprint=trained.fingerprint,
        passed=not trained.result.failed_gates,
        input_checksums=inputs,
    )


def _last_gated(dataset: DatasetRun, name: str) -> int | None:
    """The version that the gates last decided on, unless its dataset was taken out or restored since."""
    run, version = dataset.run, None
    restores = run.workspace.ledger.events("restore", dataset=dataset.name)
    for event in run.models.decisions[name]:
        if event["by"] == "gates":
            # On another server, a new version may have been given an old one's number.
            since = max(e["event_id"] for e in (*restores, run.models.versions[name][event["version"]]))
            version = event["version"] if event["event_id"] > since else None
        elif event["decision"] == "withdrawn" and event["by"] != "mlflow":
            version = None
    return version


def _in_store(dataset: DatasetRun, name: str, version: int) -> Champion:
    identity = fingerprint([name, version, dataset.run.models.versions[name][version]["fingerprint"]])
    return Champion(f"{name}/{version}", Output(dataset.folder / f"champion-{identity}"))


def _fetch(dataset: DatasetRun, name: str, version: int) -> Champion:
    champion = _in_store(dataset, name, version)
    if not champion.output.exists:
        dataset.require_flow()
        draft = Draft(champion.output.path)
        dataset.run.registry.download(name, version, draft.path)
        draft.commit(facts=None, notes=[], inputs=[])
    dataset.used[champion.output] = None
    dataset.champions[name] = version
    return champion
