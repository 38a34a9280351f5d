"""The grading network as MLflow serves it."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from models.estimates import Estimate, share_estimate
from models.institutions.grader import Grader
from tasks.institutions.targets import SCORES, learnt_grades, membership
from tasks.registry.pyfunc import output_holding
from warehouse.errors import InputError
from warehouse.schema.institutions import INDICATORS
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output

WEIGHTS, NAMES = "grader.safetensors", "names.json"


class ServedGrader:
    """Takes a column of floats for each of the study's inputs, and its peer group's column if it has one."""

    def __init__(self, folder: Path) -> None:
        self.grader = Grader.load(folder / WEIGHTS)
        names = json.loads((folder / NAMES).read_text())
        self.inputs: list[str] = names["inputs"]
        self.grades: list[str] = names["grades"]
        self.groups: list[str] = names["groups"]
        self.peer_group: str | None = names["peer_group"]
        self.known_grade: str | None = names["known_grade"]

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        inputs = frame[self.inputs].to_numpy(float, na_value=np.nan)
        groups = frame[self.peer_group].tolist() if self.peer_group else [None] * len(frame)
        chances = self.grader.probabilities(inputs, membership(groups, self.groups))
        columns = {"predicted_grade": np.take(self.grades, chances.argmax(1)), "probability": chances.max(1)}
        columns |= {f"probability_{grade}": chances[:, at] for at, grade in enumerate(self.grades)}
        return pd.DataFrame(columns, index=frame.index)

    def fits(self, study: Study, grades: Sequence[str]) -> bool:
        """Whether an earlier version still answers this study's question."""
        design = study.design
        has_columns = set(self.inputs) <= set(design.inputs) and self.peer_group == design.peer_group
        return has_columns and self.known_grade == design.known_grade and set(self.grades) <= set(grades)

    def probabilities(self, study: Study) -> np.ndarray:
        """(institutions, grades)."""
        return self.grader.probabilities(
            study.columns(self.inputs), membership(study.peer_groups, self.groups)
        )

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        study = Study.open(output_holding(outputs, INDICATORS.name))
        grades, order = learnt_grades(study, output_holding(outputs, SCORES))
        if not self.fits(study, order):
            cause = "this version was trained on other columns or grades than the study now has."
            raise InputError("study.toml", cause, "Compare versions that were trained since it changed.")
        truth = np.array([grade for grade in grades if grade])
        predicted = np.take(self.grades, self.probabilities(study).argmax(1))[[bool(g) for g in grades]]
        labels, counts = np.unique(truth, return_counts=True)
        guesses = {"accuracy": predicted, "majority_accuracy": labels[counts.argmax()]}
        return {name: share_estimate(guess == truth) for name, guess in guesses.items()}
