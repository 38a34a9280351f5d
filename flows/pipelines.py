"""The one list of pipelines. The inbox, the settings, the deployments and the commands all follow it."""

from dataclasses import dataclass, field

from tasks.conditions.settings import ConditionSettings
from tasks.exams.measurement.settings import MeasurementSettings
from tasks.exams.teaching.settings import TeachingSettings
from tasks.settings import SettingsSection


@dataclass(frozen=True)
class Pipeline:
    flow: str
    """MODULE:FUNCTION, imported when a run needs it. It is called with the run and each of `settings`."""
    subject: str
    folders: tuple[str, ...]
    """Of the inbox."""
    settings: dict[str, type[SettingsSection]] = field(default_factory=dict)
    """Its tables of `trilha.toml`."""


PIPELINES = {
    "exams": Pipeline(
        "flows.exams:exams",
        "ENEM years, schools' tests and practice",
        ("enem", "assessments", "practice"),
        {"measurement": MeasurementSettings, "teaching": TeachingSettings},
    ),
    "conditions": Pipeline(
        "flows.conditions:conditions",
        "labelled texts and students' texts",
        ("texts/labelled", "texts/students"),
        {"conditions": ConditionSettings},
    ),
    "institutions": Pipeline("flows.institutions:institutions", "studies of institutions", ("institutions",)),
}


def inbox_folders() -> list[str]:
    return [folder for pipeline in PIPELINES.values() for folder in pipeline.folders]
