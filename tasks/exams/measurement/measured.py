"""A measured assessment: what later steps, and other assessments, build on."""

from dataclasses import dataclass, field
from pathlib import Path

from tasks.exams.assembled import Assembled
from tasks.exams.measurement.abilities import ScoredShard, score_shards
from tasks.exams.measurement.diagnose import CURVES, Diagnosis
from tasks.exams.measurement.model import FILE
from tasks.registry.candidate import Champion, TrainedModel
from tasks.registry.pyfunc import MODEL, output_holding
from tasks.registry.register import published_champion, register
from tasks.runtime.run import DatasetRun
from warehouse.errors import InputError
from warehouse.responses.assessment import MANIFEST
from warehouse.store.outputs import Output

ROLE = "measurement"
UNREGISTERED = ""  # the version of an item file alone, which has no model to register


@dataclass(frozen=True)
class Measured:
    assessment: Output[Assembled]
    model: Champion = field(compare=False)
    diagnosis: Output[Diagnosis]
    scores: tuple[Output[ScoredShard], ...] = ()

    @property
    def params(self) -> Path:
        """Parquet, in the assessment's order: item, item_id, a, b, c, answer_key, is_trusted and scale."""
        return self.diagnosis.path / CURVES

    @property
    def keys(self) -> dict[int, str]:
        """For `Assessment.with_keys`."""
        return dict(self.diagnosis.result.keys)


def register_irt_model(dataset: DatasetRun, fitted: Output[TrainedModel]) -> Champion:
    registration = register(dataset, ROLE, fitted)
    champion, failed = registration.champion, registration.failed_gates
    if champion is None:
        cause = f"no measurement model serves: {failed or 'none is the champion'}."
        raise InputError(dataset.name, cause, "Raise measurement.most_steps in trilha.toml, and run again.")
    if failed:
        dataset.say(f"Scores come from the earlier {champion.model_version}: {failed}.", loud=True)
    return champion


def as_published(dataset: DatasetRun) -> Measured | None:
    """What stands in for an assessment that fails tonight, or is held back."""
    if not dataset.published:
        return None
    outputs = dataset.published.outputs
    model = published_champion(dataset, ROLE) or Champion(
        UNREGISTERED, output_holding(outputs, f"{MODEL}/{FILE}")
    )
    assessment, diagnosis = output_holding(outputs, MANIFEST), output_holding(outputs, CURVES)
    return Measured(assessment.typed(Assembled), model, diagnosis.typed(Diagnosis), score_shards(outputs))
