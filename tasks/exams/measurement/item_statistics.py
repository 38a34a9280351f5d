"""Item and test diagnostics of a sample, under the champion's curves."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from models.irt import diagnostics
from models.irt.groups import differential_functioning
from models.irt.items import ItemParameters
from models.irt.scoring import estimate_abilities
from tasks.exams.measurement.model import IrtModel, Row, params_row
from tasks.exams.measurement.sittings import Sitting
from warehouse.responses.assessment import Assessment
from warehouse.schema.exams import diagnostics as tables
from warehouse.schema.exams.sheets import BLANK
from warehouse.schema.tables import Table

MISFIT, MIN_FOR_MISFIT = 0.1, 100
UNUSUAL_PERSON_FIT = -2.0
SCORE_BAND, THETA_BAND, MIN_IN_BAND = 50, 0.5, 5
UNANSWERED: Row = {"students": 0, "is_key_doubtful": False, "is_misfit": False, "has_drifted": False}


def describe(assessment: Assessment, model: IrtModel, sittings: Iterator[Sitting]) -> dict[Table, list[Row]]:
    """Rows of the diagnostic tables. `assessment` is marked with the model's keys."""
    rows: dict[Table, list[Row]] = defaultdict(list)
    for sitting in (each for each in sittings if each.fair.items.size):
        # An item that sittings share is described in the first, which is the largest.
        described = {row["item_id"] for row in rows[tables.ITEM_STATISTICS]}
        for table, new in _describe_sitting(assessment, model, sitting).items():
            rows[table] += [row for row in new if row.get("item_id") not in described]
    measured = {row["item_id"]: row for row in rows[tables.ITEM_STATISTICS]}
    rows[tables.ITEM_STATISTICS] = [
        UNANSWERED | _parameters(model, item_id) | measured.get(item_id, {})
        for item_id in assessment.items.item_id
    ]
    return rows | {tables.CALIBRATIONS: model.calibrations}


def _parameters(model: IrtModel, item_id: str) -> Row:
    """Our own estimate, or else the curve that scores the item."""
    params = model.params([item_id])
    scored = params_row(params, 0) | {"model": "INEP" if params.known[0] else None}
    return {"item_id": item_id, "area": model.items[item_id]["area"]} | model.estimates.get(item_id, scored)


def _describe_sitting(assessment: Assessment, model: IrtModel, sitting: Sitting) -> dict[Table, list[Row]]:
    block, area = sitting.fair, assessment.areas[sitting.area]
    ids, scale = assessment.items.item_id[block.items], model.scales[area]
    params = model.params(ids)
    fit = diagnostics.item_fit(block.correct, params, scale.grid)
    statistics, options = _classical(assessment, sitting)
    for row, rmsd, served in zip(statistics, fit.rmsd, model.rows(ids), strict=True):
        row |= {"fit_rmsd": rmsd, "is_misfit": rmsd > MISFIT and row["students"] >= MIN_FOR_MISFIT}
        # Able students do fall for a very hard item's distractor. INEP's curve says when that is expected.
        if served["standing"] in ("audited", "unaudited") and rmsd < MISFIT:
            row |= {"is_key_doubtful": False, "suggested_key": None}
    rows = {tables.ITEM_STATISTICS: statistics, tables.ITEM_OPTIONS: options}
    if not params.known.any():
        return rows

    abilities = estimate_abilities(block.correct, params, scale.grid)
    place, se = {"area": area, "sitting": sitting.number}, abilities.se.astype(float) * scale.slope
    is_unusual = abilities.person_fit < UNUSUAL_PERSON_FIT
    whole = {
        "students": len(block),
        "reliability": diagnostics.reliability(abilities),
        "cronbach_alpha": diagnostics.cronbach_alpha(block.correct),
        "mean_se": se.mean(),
        "share_unusual": is_unusual.mean() if len(block) >= diagnostics.MIN_STUDENTS else None,
    }
    band = (scale.scale.score(abilities.theta) // SCORE_BAND * SCORE_BAND).astype(int)
    return rows | {
        tables.ITEM_FIT: list(_bands(ids, fit, params, scale.grid.theta)),
        tables.ITEM_DIF: list(_dif(assessment, sitting, abilities.theta)),
        tables.RELIABILITY: [place | whole],
        tables.PRECISION: [
            place | {"score_from": low, "students": (band == low).sum(), "mean_se": se[band == low].mean()}
            for low in np.unique(band)
        ],
    }


def _classical(assessment: Assessment, sitting: Sitting) -> tuple[list[Row], list[Row]]:
    """A row for each column of the sitting, and one for each of their options."""
    block, labels = sitting.fair, assessment.options
    ids, key = assessment.items.item_id[block.items], assessment.items.key[block.items]
    marks = diagnostics.option_statistics(block.correct, block.correct, 2)
    students = marks.students.sum(axis=0)
    doubtful, suggested, options = (
        diagnostics.better_keys(marks, np.ones_like(key)) >= 0,
        np.full(len(key), -1),
        [],
    )
    if labels and block.chosen is not None:
        picks = diagnostics.option_statistics(block.correct, block.chosen, len(labels))
        suggested = diagnostics.better_keys(picks, key, [label not in (BLANK, "*") for label in labels])
        doubtful = np.where((key >= 0) & picks.students.any(axis=0), suggested >= 0, doubtful)
        shares = picks.students / picks.students.sum(axis=0).clip(1)
        is_key = np.arange(len(labels))[:, None] == key
        options = [
            {
                "item_id": ids[column],
                "option": labels[option],
                "is_key": is_key[option, column],
                "students": picks.students[option, column],
                "share": shares[option, column],
                "rest_correlation": picks.rest_correlation[option, column],
            }
            for column, option in np.argwhere(((picks.students > 0) | is_key).T)
        ]
    items = [
        {
            "item_id": ids[column],
            "students": students[column],
            "share_correct": marks.students[1, column] / students[column] if students[column] else None,
            "item_rest_correlation": marks.rest_correlation[1, column],
            "is_key_doubtful": doubtful[column],
            "suggested_key": labels[suggested[column]] if suggested[column] >= 0 else None,
        }
        for column in range(len(ids))
    ]
    return items, options


def _bands(
    ids: np.ndarray, fit: diagnostics.ItemFit, params: ItemParameters, theta: np.ndarray
) -> Iterator[Row]:
    band = np.floor(theta / THETA_BAND)
    members = np.unique(band)[:, None] == band
    students = members @ fit.presented
    sums = {
        "theta": members @ (fit.presented * theta[:, None]),
        "observed": members @ fit.right,
        "expected": members @ (fit.presented * np.nan_to_num(params.probability(theta))),
    }
    for column, at in np.argwhere(((students >= MIN_IN_BAND) & params.known).T):
        means = {name: values[at, column] / students[at, column] for name, values in sums.items()}
        yield {"item_id": ids[column], "students": students[at, column], **means}


def _dif(assessment: Assessment, sitting: Sitting, theta: np.ndarray) -> Iterator[Row]:
    block = sitting.fair
    for grouping in (name for name in tables.DIF_GROUPS if name in block.groups):
        labels = assessment.groups[grouping]
        for dif in differential_functioning(block.correct, theta, block.groups[grouping]):
            for column in np.flatnonzero(np.isfinite(dif.delta)):
                yield {
                    "item_id": assessment.items.item_id[block.items[column]],
                    "area": assessment.areas[sitting.area],
                    "grouping": grouping,
                    "focal_group": labels[dif.group],
                    "reference_group": labels[dif.reference],
                    "students": int(dif.students[column]),
                    "delta": dif.delta[column],
                    "delta_se": dif.delta_se[column],
                    "ets_class": str(dif.grade[column]),
                    "is_flagged": dif.grade[column] != "A",
                }
