"""The measurement model of an ENEM year."""

from dataclasses import replace

import numpy as np

from models.exams.linking import distance, link_to_curves, link_to_scores
from models.exams.scoring import ENEM_SCALES, estimate_abilities
from models.exams.selection import NEEDS, select
from tasks.exams.measurement.auditing import as_letters, audit_area, rule_of
from tasks.exams.measurement.served import (
    ENEM_SCALE,
    AreaScale,
    Contents,
    curve_row,
    curves_of,
    standing_of,
)
from tasks.exams.measurement.sittings import Sitting, sample_sittings
from warehouse.exams.assessment import Assessment


def fit_enem(assessment: Assessment, sample: int, most_steps: int) -> Contents:
    """INEP's curves make the scores, and our calibration is the check on them."""
    contents = Contents()
    for area, name in enumerate(assessment.areas):
        contents.scales[name] = AreaScale(ENEM_SCALE, ENEM_SCALES[name].slope, ENEM_SCALES[name].intercept)
        sittings = list(sample_sittings(assessment, area, sample, chosen=True))
        audit_area(assessment, area, sittings, contents)
        for sitting in sittings:
            _check_sitting(assessment, sitting, most_steps, contents)
    return contents


def _check_sitting(assessment: Assessment, sitting: Sitting, most_steps: int, contents: Contents) -> None:
    name, block = assessment.areas[sitting.area], sitting.fair
    rows = [contents.items[item_id] for item_id in assessment.items.item_id[block.items]]
    served = curves_of(rows)
    has_curves = served.known.mean() > 0.5
    # A booklet that the item file misdescribes would put its answers under the wrong items.
    apart = {row["booklet_code"] for row in contents.booklets if row["items"]}
    own_way = [index for index, each in enumerate(assessment.booklets) if each.code in apart]
    block = block.rows(~np.isin(block.booklet[:, sitting.area], own_way))
    if len(block) < (NEEDS["3PL"][0] if has_curves else 1) or block.chosen is None:
        return
    rule = rule_of(rows)
    correct = rule.mark(as_letters(block.chosen))
    correct[:, rule.key < 0] = -1
    chosen = select(correct, model="3PL" if len(block) >= NEEDS["3PL"][0] else None, most_steps=most_steps)

    fit, official = chosen.fit, block.official[:, sitting.area]
    sound = served.where(np.array([row["standing"] != "withheld" for row in rows]))
    if sound.known.mean() > 0.5:
        fit = link_to_curves(fit, sound)
    elif (scored := official > 0).sum() > 1 and official[scored].std() > 0:
        own = estimate_abilities(correct[scored], fit.curves, fit.grid(correct)).theta
        fit = link_to_scores(fit, own, ENEM_SCALES[name].theta(official[scored]))
    gaps = distance(fit.curves, served, fit.mean, fit.spread)
    ids = assessment.items.item_id[block.items]
    contents.add_fit(name, sitting.number, ids, replace(chosen, fit=fit), gap_to_scoring_curve=gaps)
    if not has_curves:
        for column, row in enumerate(rows):
            if row["standing"] == "withheld":
                row |= curve_row(fit.curves, column) | {"standing": standing_of(chosen)}
