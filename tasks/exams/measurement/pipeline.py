"""Measurement's share of the exam flow: fit, register, describe, score, check."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from expectations import measurement as suites
from tasks.build import Scope
from tasks.exams.measurement.abilities import score_shards
from tasks.exams.measurement.calibrate import calibrate_items
from tasks.exams.measurement.check_booklets import check_booklets
from tasks.exams.measurement.diagnose import CURVES, diagnose_items
from tasks.exams.measurement.model import FILE
from tasks.exams.measurement.score import score_shard
from tasks.exams.measurement.settings import MeasurementSettings
from tasks.exams.measurement.summarise import summarise_scores
from tasks.exams.school import SHEETS, design_of
from tasks.registry.pyfunc import MODEL
from tasks.registry.register import Champion, champion, register
from tasks.validate import validate
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.store.manifest import DatasetState
from warehouse.store.outputs import Output

ROLE = "measurement"
UNREGISTERED = ""  # the version of an item file alone, which has no model to register


@dataclass(frozen=True)
class Measured:
    """What later steps build on. It can be passed to a step."""

    described: Output
    scores: tuple[Output, ...]  # one for each shard; see `abilities.read_theta`

    @property
    def params(self) -> Path:
        """Parquet, in the assessment's order: item, item_id, a, b, c, answer_key, is_trusted and scale."""
        return self.described.path / CURVES

    @property
    def keys(self) -> dict[int, str]:
        """For `Assessment.with_keys`."""
        return dict(self.described.facts["keys"])


def measured_in(state: DatasetState) -> Measured | None:
    """As a dataset stands: tonight's, or its last good one."""
    described = [output for output in state.outputs if (output.path / CURVES).exists()]
    return Measured(described[0], score_shards(state.outputs)) if described else None


def measure_in_order(
    scopes: list[Scope], assembled: Mapping[str, Output], settings: MeasurementSettings
) -> None:
    """Measure each sound scope after those that it takes curves from. Each fails alone."""
    waiting = {scope.dataset: scope for scope in scopes if not scope.failure}

    def visit(scope: Scope, chain: tuple[str, ...]) -> None:
        with scope.attempt():
            for name in _source_names(assembled[scope.dataset]):
                if name in chain:
                    cause = f"its anchors lead back to itself: {' > '.join((*chain, name))}."
                    raise InputError(
                        scope.dataset, cause, "Remove `anchor` from the first test's assessment.toml."
                    )
                if name in waiting:
                    visit(waiting.pop(name), (*chain, name))
            measure(scope, assembled, settings)

    while waiting:
        first = next(iter(waiting))
        visit(waiting.pop(first), (first,))


def measure(scope: Scope, assembled: Mapping[str, Output], settings: MeasurementSettings) -> None:
    own = assembled[scope.dataset]
    sources = {name: _source(scope, name) for name in _source_names(own)}
    checked = None
    if (own.path / SHEETS).exists():
        year = own.facts["source_assessments"][0]
        checked = check_booklets(scope, own, assembled[year], sources[year])

    fitted = calibrate_items(scope, own, sources, settings.sample, settings.most_steps)
    if not fitted.facts["students"]:
        scope.publish(fitted)
        validate(scope, [diagnose_items(scope, own, Champion(UNREGISTERED, fitted), None, 0)])
        return
    served = _register(scope, fitted)
    described = diagnose_items(scope, own, served, checked, settings.sample)
    shards = range(len(Assessment(own.path).shards))
    scores = score_shard.map(scope, [(own, shard, served, checked) for shard in shards])
    summed = summarise_scores(scope, own, served, scores, settings.smallest_group)
    outputs = [described, *scores, summed, *([checked] if checked else [])]
    validate(scope, outputs, suites.SCORES, suites.REPAIRS, suites.ITEMS, given=[own])


def _register(scope: Scope, fitted: Output) -> Champion:
    registration = register(scope, ROLE, fitted)
    failed = "; ".join(registration.failed_gates)
    if registration.champion is None:
        cause = f"no measurement model serves: {failed or 'none is the champion'}."
        raise InputError(scope.dataset, cause, "Raise measurement.most_steps in trilha.toml, and run again.")
    if failed:
        scope.say(f"Scores come from the earlier {registration.champion.model_version}: {failed}.", loud=True)
    return registration.champion


def _source_names(assembled: Output) -> list[str]:
    anchor = design_of(assembled).anchor if "design" in assembled.facts else None
    return [*assembled.facts.get("source_assessments", ()), *([anchor] if anchor else [])]


def _source(scope: Scope, name: str) -> Champion:
    """The model that another assessment's published scores come from."""
    state = scope.build.states().get(name)
    for output in state.outputs if state else ():
        if (output.path / MODEL / FILE).exists():
            scope.used.append(output)
            return Champion(UNREGISTERED, output)
    if state and measured_in(state) and (served := champion(scope, ROLE, name)):
        return served
    cause = f"it takes curves from {name}, which has not been measured."
    raise InputError(
        scope.dataset, cause, f"Check the name, put {name} in the inbox or put it right, and run again."
    )
