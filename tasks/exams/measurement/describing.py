"""Item and test diagnostics of a sample, under the champion's curves."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from models.exams.curves import ItemCurves
from models.exams.diagnostics import (
    ItemFit,
    better_keys,
    cronbach_alpha,
    item_fit,
    option_statistics,
    reliability,
)
from models.exams.groups import differential_functioning
from models.exams.scoring import estimate_abilities
from tasks.exams.measurement.served import ENEM_SCALE, MeasurementModel, Row, curve_row
from tasks.exams.measurement.sittings import Sitting
from warehouse.exams import diagnostic_tables as tables
from warehouse.exams.assessment import Assessment
from warehouse.exams.parts import BLANK
from warehouse.tables import Table

MISFIT, FEWEST_FOR_MISFIT = 0.1, 100
UNUSUAL_PERSON_FIT = -2.0
SCORE_BAND, THETA_BAND, FEWEST_IN_BAND = 50, 0.5, 5


def describe(
    assessment: Assessment, model: MeasurementModel, sittings: Iterator[Sitting]
) -> dict[Table, list[Row]]:
    """Rows of the diagnostic tables. `assessment` is marked with the model's keys."""
    rows: dict[Table, list[Row]] = defaultdict(list)
    statistics: dict[int, Row] = {}
    for sitting in sittings:
        block, area = sitting.fair, assessment.areas[sitting.area]
        if not block.items.size:
            continue
        ids, scale = assessment.items.item_id[block.items], model.scales[area]
        curves = model.curves(ids)
        fit = item_fit(block.correct, curves, scale.grid)
        classical, options = _classical(assessment, sitting)
        # An item that sittings share is described in the first, which is the largest.
        new = np.array([item not in statistics for item in block.items])
        new_ids = set(ids[new])
        for column in np.flatnonzero(new):
            is_misfit = fit.rmsd[column] > MISFIT and classical[column]["students"] >= FEWEST_FOR_MISFIT
            statistics[block.items[column]] = classical[column] | {
                "fit_rmsd": fit.rmsd[column],
                "is_misfit": is_misfit,
            }
        rows[tables.ITEM_OPTIONS] += [row for row in options if row["item_id"] in new_ids]
        rows[tables.ITEM_FIT] += [
            row for row in _bands(ids, fit, curves, scale.grid.theta) if row["item_id"] in new_ids
        ]
        if not curves.known.any():
            continue

        abilities = estimate_abilities(block.correct, curves, scale.grid)
        rows[tables.ITEM_DIF] += [
            row for row in _dif(assessment, sitting, abilities.theta) if row["item_id"] in new_ids
        ]
        place, se = {"area": area, "sitting": sitting.number}, abilities.se.astype(float) * scale.slope
        rows[tables.RELIABILITY].append(
            place
            | {
                "students": len(block),
                "reliability": reliability(abilities),
                "cronbach_alpha": cronbach_alpha(block.correct),
                "mean_se": se.mean(),
                "share_unusual": (abilities.person_fit < UNUSUAL_PERSON_FIT).mean(),
            }
        )
        band = (scale.scale.score(abilities.theta) // SCORE_BAND * SCORE_BAND).astype(int)
        rows[tables.PRECISION] += [
            place | {"score_from": low, "students": (band == low).sum(), "mean_se": se[band == low].mean()}
            for low in np.unique(band)
        ]

    unanswered = {"students": 0, "is_key_doubtful": False, "is_misfit": False}
    for item, item_id in enumerate(assessment.items.item_id):
        served = model.items[item_id]
        curves = model.curves([item_id])
        source = "INEP" if model.scales[served["area"]].name == ENEM_SCALE and curves.known[0] else None
        estimate = {"has_drifted": False} | model.estimates.get(
            item_id, curve_row(curves, 0) | {"model": source}
        )
        rows[tables.ITEM_STATISTICS].append(
            {"item_id": item_id, "area": served["area"]} | estimate | statistics.get(item, unanswered)
        )
    rows[tables.CALIBRATIONS] = model.calibrations
    return rows


def _classical(assessment: Assessment, sitting: Sitting) -> tuple[list[Row], list[Row]]:
    """A row for each column of the sitting, and one for each of their options."""
    block, labels = sitting.fair, assessment.options
    ids, key = assessment.items.item_id[block.items], assessment.items.key[block.items]
    marks = option_statistics(block.correct, block.correct, 2)
    students = marks.students.sum(axis=0)
    doubtful, suggested, options = better_keys(marks, np.ones_like(key)) >= 0, np.full(len(key), -1), []
    if labels and block.chosen is not None:
        picks = option_statistics(block.correct, block.chosen, len(labels))
        suggested = better_keys(picks, key, [label not in (BLANK, "*") for label in labels])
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
            "students": students[column],
            "share_correct": marks.students[1, column] / students[column] if students[column] else None,
            "item_rest_correlation": marks.rest_correlation[1, column],
            "is_key_doubtful": doubtful[column],
            "suggested_key": labels[suggested[column]] if suggested[column] >= 0 else None,
        }
        for column in range(len(ids))
    ]
    return items, options


def _bands(ids: np.ndarray, fit: ItemFit, curves: ItemCurves, theta: np.ndarray) -> Iterator[Row]:
    band = np.floor(theta / THETA_BAND)
    members = np.unique(band)[:, None] == band
    students = members @ fit.presented
    sums = {
        "theta": members @ (fit.presented * theta[:, None]),
        "observed": members @ fit.right,
        "expected": members @ (fit.presented * np.nan_to_num(curves.probability(theta))),
    }
    for column, at in np.argwhere(((students >= FEWEST_IN_BAND) & curves.known).T):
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
