"""The measurement model of an ENEM year."""

from dataclasses import replace

import numpy as np

from models.irt.linking import distance, link_to_curves, link_to_scores
from models.irt.scales import ENEM_SCALES
from models.irt.scoring import estimate_abilities
from models.irt.selection import NEEDS, select
from tasks.exams.measurement.audit import audit_area
from tasks.exams.measurement.model import (
    ENEM_SCALE,
    AreaScale,
    IrtModel,
    as_letters,
    params_of,
    params_row,
    scoring_key,
    status_of,
)
from tasks.exams.measurement.sittings import Sitting, sample_sittings
from warehouse.responses.assessment import Assessment


def fit_enem(assessment: Assessment, sample: int, max_steps: int) -> IrtModel:
    """INEP's curves make the scores, and our calibration is the check on them."""
    model = IrtModel(assessment.kind)
    for area, name in enumerate(assessment.areas):
        model.scales[name] = AreaScale(ENEM_SCALE, ENEM_SCALES[name].slope, ENEM_SCALES[name].intercept)
        sittings = list(sample_sittings(assessment, area, sample, chosen=True))
        audit_area(assessment, area, sittings, model)
        for sitting in sittings:
            _check_sitting(assessment, sitting, max_steps, model)
    return model


def _check_sitting(assessment: Assessment, sitting: Sitting, max_steps: int, model: IrtModel) -> None:
    name, block = assessment.areas[sitting.area], sitting.fair
    rows = [model.items[item_id] for item_id in assessment.items.item_id[block.items]]
    served = params_of(rows)
    has_curves = served.known.mean() > 0.5
    # A booklet that the item file misdescribes would put its answers under the wrong items.
    apart = {row["booklet_code"] for row in model.booklets if row["items"]}
    own_way = [index for index, each in enumerate(assessment.booklets) if each.code in apart]
    block = block.rows(~np.isin(block.booklet[:, sitting.area], own_way))
    if len(block) < (NEEDS["3PL"][0] if has_curves else 1) or block.chosen is None:
        return
    scoring = scoring_key(rows)
    correct = scoring.mark(as_letters(block.chosen))
    correct[:, scoring.key < 0] = -1
    chosen = select(correct, model="3PL" if len(block) >= NEEDS["3PL"][0] else None, max_steps=max_steps)

    fit, official = chosen.fit, block.official[:, sitting.area]
    sound = served.where(np.array([row["standing"] != "withheld" for row in rows]))
    if sound.known.mean() > 0.5:
        fit = link_to_curves(fit, sound)
    elif (scored := official > 0).sum() > 1 and official[scored].std() > 0:
        own = estimate_abilities(correct[scored], fit.params, fit.grid(correct)).theta
        fit = link_to_scores(fit, own, ENEM_SCALES[name].theta(official[scored]))
    gaps = distance(fit.params, served, fit.mean, fit.spread)
    ids = assessment.items.item_id[block.items]
    model.add_fit(name, sitting.number, ids, replace(chosen, fit=fit), gap_to_scoring_curve=gaps)
    if not has_curves:
        for column, row in enumerate(rows):
            if row["standing"] == "withheld":
                row |= params_row(fit.params, column) | {"standing": status_of(chosen)}
