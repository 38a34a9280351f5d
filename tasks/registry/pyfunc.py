"""How a registered model is opened, by MLflow or by a run.

Stored models name this module, so it must not move. Neither it nor a served class may import Prefect.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from warehouse.errors import InputError
from warehouse.store.outputs import Output

if TYPE_CHECKING:
    import pandas as pd

    from models.estimates import Estimate

MODEL, EVIDENCE = "model", "evidence"  # the folders of a training step's output
POINTER = "served.json"

# A stored model names its kind, which never changes. Its class may move.
KINDS = {
    "irt": "tasks.exams.measurement.served:ServedIrtModel",
    "recommender": "tasks.exams.teaching.served:ServedRecommender",
    "screener": "tasks.conditions.served:ServedScreener",
    "concerns": "tasks.conditions.concern_served:ServedConcernModel",
    "grader": "tasks.institutions.served:ServedGrader",
}
# The first release stored a module and a class instead.
RELEASED_POINTERS = {
    ("tasks.exams.measurement.served", "MeasurementModel"): "irt",
    ("tasks.exams.teaching.served", "ServedTeacher"): "recommender",
    ("tasks.conditions.served", "ServedScreener"): "screener",
    ("tasks.institutions.served", "ServedGrader"): "grader",
}


class Served(Protocol):
    """A model as it is loaded from its folder."""

    def __init__(self, folder: Path) -> None: ...

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame": ...

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, "Estimate"]:
        """Metrics and a baseline's on a dataset's held-out rows, given every output of its last run."""


def output_holding(outputs: Sequence[Output], name: str) -> Output:
    """The first with a file or a table of this name, whichever step wrote it."""
    return next(output for output in outputs if (output.path / name).exists())


def save_kind(folder: Path, served: type[Served]) -> None:
    kind_of = {place: kind for kind, place in KINDS.items()}
    (folder / POINTER).write_text(json.dumps({"kind": kind_of[f"{served.__module__}:{served.__name__}"]}))


def load_served(folder: Path) -> Served:
    pointer = json.loads((folder / POINTER).read_text())
    kind = pointer.get("kind") or RELEASED_POINTERS.get((pointer.get("module"), pointer.get("class")))
    if kind not in KINDS:
        cause = "it names a kind of model that this version of Trilha does not have."
        raise InputError(str(folder / POINTER), cause, "Load it with the version that registered it.")
    return resolve_name(KINDS[kind])(folder)


def _load_pyfunc(data_path: str) -> Served:
    return load_served(Path(data_path))
