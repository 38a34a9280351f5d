"""An assessment's IRT model as it is saved: item parameters, keys and scales in one JSON file."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from models.irt.items import ItemParameters, ScoringKey
from models.irt.scales import AbilityGrid, Scale
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Booklet
from warehouse.schema.exams.sheets import LANGUAGES, SHEET_OPTIONS

if TYPE_CHECKING:
    from models.irt.selection import ModelChoice

FILE = "measurement.json"
ENEM_SCALE = "enem"
LETTERS = "ABCDE"
_LETTER_OF_OPTION = np.array(
    [*(LETTERS.index(o) if o in LETTERS else len(LETTERS) for o in SHEET_OPTIONS), -1]
)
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

    kind: str = "own"  # of the assessment. The first release did not save it
    scales: dict[str, AreaScale] = field(default_factory=dict)
    items: dict[str, Row] = field(default_factory=dict)  # by id: area, a, b, c, answer_key, standing
    estimates: dict[str, Row] = field(default_factory=dict)  # by id: our own a, b, c and their errors
    booklets: list[Row] = field(default_factory=list)  # the audit, and `items` that it scores its own way
    repairs: list[Row] = field(default_factory=list)
    calibrations: list[Row] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> "IrtModel":
        saved = json.loads((folder / FILE).read_text())
        return cls(**saved | {"scales": {area: AreaScale(**row) for area, row in saved["scales"].items()}})

    @classmethod
    def load_for(cls, assessment: Assessment, folder: Path, version: str) -> "IrtModel":
        """A champion, which may be older than the assessment's items."""
        model = cls.load(folder)
        new = sum(item_id not in model.items for item_id in assessment.items.item_id)
        if new or not set(assessment.areas) <= set(model.scales):
            raise InputError(
                assessment.assessment_id,
                f"its champion, {version}, was fitted on other items or areas ({new:,} items are new to it).",
                "Promote a version that fits with `trilha models promote`, or restore the earlier files.",
            )
        return replace(model, kind=assessment.kind)

    def rows(self, item_ids: Sequence[str] | np.ndarray) -> list[Row]:
        """An item that this version has never seen has no curve, and makes a score that would be wrong."""
        return [self.items.get(item_id, {"standing": "withheld"}) for item_id in item_ids]

    def params(self, item_ids: Sequence[str] | np.ndarray) -> ItemParameters:
        return params_of(self.rows(item_ids))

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
        self, area: str, sitting: int, ids: np.ndarray, chosen: "ModelChoice", **per_item: np.ndarray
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


def status_of(chosen: "ModelChoice") -> str:
    return "shrunken" if chosen.is_shrunken else "calibrated"


def params_of(rows: Sequence[Row]) -> ItemParameters:
    return ItemParameters.from_rows([[row.get(name, np.nan) for name in "abc"] for row in rows])


def params_row(params: ItemParameters, item: int, suffix: str = "") -> Row:
    return {name + suffix: float(getattr(params, name)[item]) for name in "abc"}


def as_letters(options: np.ndarray) -> np.ndarray:
    """Indices into SHEET_OPTIONS -> 0 to 4 for A to E, 5 for a blank or double mark, and -1 as it is."""
    return _LETTER_OF_OPTION.astype(np.int8)[options]


def letter(key: str | None) -> int:
    """0 to 4 for A to E, or -1."""
    return LETTERS.index(key) if key and key in set(LETTERS) else -1


def scoring_key(rows: list[Row]) -> ScoringKey:
    """From rows of `IrtModel.items`."""
    return ScoringKey(params_of(rows), np.array([letter(row.get("answer_key")) for row in rows], np.int8))


def language_of(booklet: Booklet) -> str | None:
    return LANGUAGES[booklet.language] if booklet.language >= 0 else None
