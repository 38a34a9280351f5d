"""The registered measurement model: curves, keys and scales in one JSON file."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from models.irt.items import ItemParameters
from models.irt.posterior import AbilityGrid
from models.irt.scoring import Scale, agrees, estimate_abilities
from models.irt.selection import ModelChoice, item_means
from tasks.registry.candidate import Estimate
from warehouse.errors import Refusal
from warehouse.exams.assessment import MANIFEST, Assessment
from warehouse.exams.measurement_tables import STANDINGS
from warehouse.store import Output

FILE = "measurement.json"
ENEM_SCALE = "enem"
WITHHELD = STANDINGS.index("withheld")
Row = dict[str, Any]


@dataclass(frozen=True)
class AreaScale:
    """How one area's answers become a score. The defaults of the grid are INEP's."""

    name: str
    slope: float
    intercept: float
    points: int = 40
    reach: float = 4.0
    mean: float = 0.0
    spread: float = 1.0

    @property
    def scale(self) -> Scale:
        return Scale(self.slope, self.intercept)

    @property
    def grid(self) -> AbilityGrid:
        return AbilityGrid.normal(self.points, self.reach, self.mean, self.spread)


@dataclass
class IrtModel:
    """What a fit fills in. Rows are named as in the tables that they become."""

    scales: dict[str, AreaScale] = field(default_factory=dict)
    items: dict[str, Row] = field(default_factory=dict)  # by id: area, a, b, c, answer_key, standing
    estimates: dict[str, Row] = field(default_factory=dict)  # by id: our own a, b, c and their errors
    booklets: list[Row] = field(
        default_factory=list
    )  # the audit, and `items` that a booklet scores its own way
    repairs: list[Row] = field(default_factory=list)
    calibrations: list[Row] = field(default_factory=list)

    def keys(self, assessment: Assessment) -> dict[int, str]:
        """The keys that INEP's scores showed to differ from the assessment's, by item index."""
        options, items = assessment.options, assessment.items
        return {
            index: key
            for index, row in enumerate(self.items.get(item_id, {}) for item_id in items.item_id)
            if (key := row.get("answer_key")) in options
            and options.index(key) != items.key[index]
            and row.get("is_inep_key")
        }

    def add_fit(
        self, area: str, sitting: int, ids: np.ndarray, chosen: ModelChoice, **per_item: np.ndarray
    ) -> None:
        fit = chosen.fit
        for column in np.flatnonzero(fit.params.known).tolist():
            row = params_row(fit.params, column) | params_row(fit.errors, column, "_se")
            row |= {name: values[column] for name, values in per_item.items()}
            self.estimates.setdefault(
                ids[column], row | {"model": "anchor" if chosen.held[column] else fit.model}
            )
        self.calibrations.append(
            {
                "area": area,
                "sitting": sitting,
                "model": fit.model,
                "is_shrunken": chosen.is_shrunken,
                "reason": chosen.reason,
                "students": fit.students,
                "has_converged": fit.converged,
                "steps": fit.steps,
                "remaining_gain": fit.remaining_gain,
                "log_likelihood": fit.log_likelihood,
                "held_out_gain": chosen.held_out_gain,
                "population_mean": fit.mean,
                "population_sd": fit.spread,
                "anchors": int(chosen.held.sum()),
                "rejected": chosen.rejected,
            }
        )

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self), default=lambda value: value.item()))


def status_of(chosen: ModelChoice) -> str:
    return "shrunken" if chosen.is_shrunken else "calibrated"


def params_of(rows: Sequence[Row]) -> ItemParameters:
    return ItemParameters.from_rows([[row.get(name, np.nan) for name in "abc"] for row in rows])


def params_row(params: ItemParameters, item: int, suffix: str = "") -> Row:
    return {name + suffix: float(getattr(params, name)[item]) for name in "abc"}


class MeasurementModel(IrtModel):
    """Scores new students without refitting."""

    def __init__(self, folder: Path) -> None:
        saved = json.loads((folder / FILE).read_text())
        super().__init__(
            **saved | {"scales": {area: AreaScale(**row) for area, row in saved["scales"].items()}}
        )

    def rows(self, item_ids: Sequence[str] | np.ndarray) -> list[Row]:
        """An item that this version has never seen has no curve, and makes a score that would be wrong."""
        return [self.items.get(item_id, {"standing": "withheld"}) for item_id in item_ids]

    def params(self, item_ids: Sequence[str] | np.ndarray) -> ItemParameters:
        return params_of(self.rows(item_ids))

    def statuses(self, item_ids: Sequence[str] | np.ndarray) -> np.ndarray:
        return np.array([STANDINGS.index(row["standing"]) for row in self.rows(item_ids)], np.int8)

    def require_fit_for(self, assessment: Assessment, version: str) -> None:
        new = sum(item_id not in self.items for item_id in assessment.items.item_id)
        if new or not set(assessment.areas) <= set(self.scales):
            raise Refusal(
                assessment.assessment_id,
                f"its champion, {version}, was fitted on other items or areas ({new:,} items are new to it).",
                "Promote a version that fits with `trilha models promote`, or restore the earlier files.",
            )

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows of student_id, item_id and correct (0 or 1) -> a score and score_se per student and area."""
        areas = frame["item_id"].map({item_id: row["area"] for item_id, row in self.items.items()})
        if areas.isna().any():
            raise ValueError(f"{frame['item_id'][areas.isna()].nunique()} item ids are not in this model")
        if not frame["correct"].isin([0, 1]).all() or frame.duplicated(["student_id", "item_id"]).any():
            raise ValueError("give one row for a student and item, with correct as 0 or 1")
        scored = []
        for area, answers in frame.groupby(areas):
            (row, students), (column, items) = (
                pd.factorize(answers[name]) for name in ("student_id", "item_id")
            )
            correct = np.full((len(students), len(items)), -1, np.int8)
            correct[row, column] = answers["correct"]
            scale = self.scales[str(area)]
            abilities = estimate_abilities(correct, self.params(items), scale.grid)
            sound = ~(correct[:, self.statuses(items) == WITHHELD] >= 0).any(axis=1)
            columns = {
                "score": np.where(sound, scale.scale.score(abilities.theta), np.nan),
                "score_se": np.where(sound, np.round(abilities.se.astype(float) * scale.slope, 1), np.nan),
            }
            scored.append(pd.DataFrame({"student_id": students, "area": area, **columns}))
        return pd.concat(scored, ignore_index=True)

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        """On the 2,000 lowest draws of each area, which a large assessment keeps out of its calibration."""
        assessment = Assessment(next(output.path for output in outputs if (output.path / MANIFEST).exists()))
        assessment = assessment.with_keys(self.keys(assessment))
        values: dict[str, list[np.ndarray]] = {
            "log_loss": [],
            "item_mean_log_loss": [],
            "share_reproduced": [],
        }
        for index, area in enumerate(assessment.areas):
            block = assessment.sample(2000, area=area)
            block, scale = block.rows(~block.blank[:, index]), self.scales[area]
            params = self.params(assessment.items.item_id[block.items])
            correct = block.correct[:, params.known]
            abilities = estimate_abilities(correct, params[params.known], scale.grid)
            means, answers = item_means(correct), (correct >= 0).sum(axis=1).clip(1)
            baseline = (correct == 1) @ np.log(means) + (correct == 0) @ np.log1p(-means)
            official = block.official[:, index]
            values["log_loss"].append(-abilities.log_likelihood / answers)
            values["item_mean_log_loss"].append(-baseline / answers)
            values["share_reproduced"].append(
                agrees(scale.scale.score(abilities.theta), official)[official > 0]
            )
        joined = {name: np.concatenate(parts) for name, parts in values.items()}
        return {name: _mean_with_interval(each) for name, each in joined.items() if len(each)}


def _mean_with_interval(values: np.ndarray) -> Estimate:
    mean, margin = float(values.mean()), 1.96 * float(values.std()) / len(values) ** 0.5
    return mean, mean - margin, mean + margin
