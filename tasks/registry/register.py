"""Gate a trained model, register it, and fetch the champion that makes the tables."""

import re
from dataclasses import dataclass
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from tasks.build import Scope
from tasks.registry.candidate import Gate
from tasks.registry.pyfunc import MODEL
from tasks.steps import RETRY_DELAYS, fingerprint, is_passing
from warehouse.store.outputs import Draft, Output, dataset_folder


@dataclass(frozen=True)
class Champion:
    """A registered version, fetched from MLflow into the store."""

    model_version: str
    output: Output

    @property
    def folder(self) -> Path:
        """What its served class loads."""
        return self.output.path / MODEL


@dataclass(frozen=True)
class Registration:
    failed_gates: list[str]
    champion: Champion | None
    """After a failed gate this is an earlier version, if there is one."""


def model_name(dataset: str, role: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", dataset)
    return f"{plain}.{role}" if plain == dataset else f"{plain}-{fingerprint(dataset)[:6]}.{role}"


def register(scope: Scope, role: str, trained: Output, waits_for_review: bool = False) -> Registration:
    """Register a step's `candidate` as DATASET.ROLE. If it passes its gates it becomes the champion,
    or with `waits_for_review` the challenger to an existing one."""
    gates = [Gate(**gate) for gate in trained.facts["gates"]]
    failed = [str(gate) for gate in gates if not gate.passed]
    name = model_name(scope.dataset, role)
    # The gates speak once for each arrival of a version: what a reviewer decides after that stands.
    with scope.build.registry_lock:
        if _last_offered(scope, name) != trained.fingerprint:
            with scope.build.timing(scope.dataset, f"register_{role}"):
                _offer(scope, name, trained, failed, waits_for_review)
    return Registration(failed, champion(scope, role))


def champion(scope: Scope, role: str, dataset: str | None = None) -> Champion | None:
    """The champion of this dataset's model, or of another's."""
    with scope.build.registry_lock:
        return _fetch(scope, model_name(dataset or scope.dataset, role))


def _fetch(scope: Scope, name: str) -> Champion | None:
    build = scope.build
    version = build.registry.champion(name)
    if version is None:
        return None
    identity = fingerprint([name, version, build.registry.versions(name)[version]["fingerprint"]])
    output = Output(dataset_folder(build.workspace, scope.dataset, scope.private) / f"champion-{identity}")
    if not output.exists:
        draft = Draft(output.path, scope.private)
        build.registry.download(name, version, draft.path)
        draft.commit(facts={}, notes=[], inputs=[])
    scope.used.append(output)
    scope.champions[name] = version
    return Champion(f"{name}/{version}", output)


def _last_offered(scope: Scope, name: str) -> str | None:
    """The fingerprint that the gates last decided on, since the dataset was last restored."""
    registry = scope.build.registry
    restores = [e["event_id"] for e in registry.ledger.events("restore") if e["dataset"] == scope.dataset]
    offers = [
        e for e in registry.decisions(name) if e["by"] == "gates" and e["event_id"] > max(restores, default=0)
    ]
    if offers and offers[-1]["version"] in registry.numbers(name):
        return registry.versions(name)[offers[-1]["version"]]["fingerprint"]
    return None


@task(
    name="register",
    cache_policy=NO_CACHE,
    retries=2,
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=is_passing,
)
def _offer(scope: Scope, name: str, trained: Output, failed: list[str], waits_for_review: bool) -> None:
    registry = scope.build.registry
    live = registry.champion(name)
    version = registry.add_version(
        name,
        trained,
        dataset=scope.dataset,
        run_id=scope.build.run_id,
        fingerprint=trained.fingerprint,
        passed=not failed,
        input_checksums={source.name: source.checksum for source in scope.sources},
    )["version"]
    if failed:
        decision, reason = "rejected", "; ".join(failed)
    elif waits_for_review and live not in (None, version):
        decision, reason = "challenger", "passed its gates, and waits for `trilha models promote`"
    else:
        decision, reason = "promoted", "passed its gates"
    registry.decide(name, version, decision, reason, by="gates")
    told = {"rejected": f"was rejected: {reason}", "promoted": "is the champion"}.get(decision, reason)
    scope.say(f"Model {name}/{version} {told}.", loud=decision == "challenger")
