"""The measurement models of a mock exam and of a school's own test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from models.irt.calibration import REACH, points_for
from models.irt.items import ItemParameters
from models.irt.scales import OWN_SCALE
from models.irt.selection import select
from tasks.exams.measurement.model import (
    ENEM_SCALE,
    AreaScale,
    IrtModel,
    Row,
    params_of,
    params_row,
    status_of,
)
from tasks.exams.measurement.sittings import sample_sittings
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.school.design import AssessmentDesign

MAX_ITEMS = 10_000  # an area
Borrowed = dict[str, tuple[Row, AreaScale]]


def fit_mock(assessment: Assessment, sources: Mapping[str, IrtModel]) -> IrtModel:
    """Nothing is estimated: the curves and keys are those of the ENEM year."""
    model, borrowed = IrtModel(assessment.kind), _from_enem(assessment, sources)
    for area, name in enumerate(assessment.areas):
        ids = assessment.items.item_id[assessment.items.area == area]
        model.items |= {item_id: borrowed[item_id][0] | {"area": name} for item_id in ids}
        model.scales[name] = _one_scale(assessment, name, {borrowed[item_id][1] for item_id in ids})
    return model


def fit_own(
    assessment: Assessment,
    sources: Mapping[str, IrtModel],
    design: AssessmentDesign,
    sample: int,
    max_steps: int,
) -> IrtModel:
    model, items = IrtModel(assessment.kind), assessment.items
    from_enem = _from_enem(assessment, sources)
    for item_id, area, key in zip(items.item_id, items.area, items.key, strict=True):
        own = {"area": assessment.areas[area], "answer_key": assessment.options[key] if key >= 0 else None}
        inep = from_enem[item_id][0] if item_id in from_enem else {}
        model.items[item_id] = own | {name: inep[name] for name in ("answer_key", "is_inep_key") if inep}
    borrowed = _from_anchor(assessment, sources, design) | from_enem
    held = {item_id: each for item_id, each in borrowed.items() if each[0]["standing"] != "withheld"}
    anchors = params_of([held[item_id][0] if item_id in held else {} for item_id in items.item_id])
    anchors = anchors.where(anchors.known, _given_curves(assessment))

    marked = assessment.with_keys(model.keys(assessment))
    asked = None if design.model == "auto" else design.model
    for area, name in enumerate(assessment.areas):
        ids = items.item_id[items.area == area]
        if len(ids) > MAX_ITEMS:
            cause = f"area {name} has over {MAX_ITEMS:,} items, more than one calibration can take."
            raise InputError(
                assessment.assessment_id, cause, "Split them into areas in items.*, and run again."
            )
        own_scale = AreaScale(assessment.assessment_id, OWN_SCALE.slope, OWN_SCALE.intercept)
        scale = _one_scale(assessment, name, {held[each][1] for each in ids if each in held} or {own_scale})
        status = "shrunken"
        for sitting in sample_sittings(marked, area, sample, chosen=False):
            if not (block := sitting.fair).items.size:
                continue
            chosen = select(block.correct, anchors[block.items], model=asked, max_steps=max_steps)
            fit, seen, status = chosen.fit, items.item_id[block.items], status_of(chosen)
            if doubted := sum(each in borrowed and each not in held for each in ids):
                note = (
                    f"{doubted} ENEM items are no anchors until their year's microdata repairs their curves"
                )
                chosen = replace(chosen, reason=f"{chosen.reason}; {note}")
            model.add_fit(name, 0, seen, chosen, anchor_drift=chosen.drift, has_drifted=chosen.has_drifted)
            # On ENEM's scale the prior stays INEP's, so that scores compare with a mock exam's.
            if scale.name != ENEM_SCALE:
                grid = points_for(block.correct), REACH, fit.mean, fit.spread
                scale = AreaScale(scale.name, scale.slope, scale.intercept, *grid)
            for column, item_id in enumerate(seen):
                model.items[item_id] |= params_row(fit.params, column)
        for item_id in ids:
            model.items[item_id]["standing"] = status
        model.scales[name] = scale
    return model


def _borrow(source: IrtModel, item_id: str) -> tuple[Row, AreaScale]:
    """An item's row, and its scale without the source's population."""
    row = source.items[item_id]
    scale = source.scales[row["area"]]
    return row, AreaScale(scale.name, scale.slope, scale.intercept)


def _from_enem(assessment: Assessment, sources: Mapping[str, IrtModel]) -> Borrowed:
    borrowed = {}
    for item_id, year in zip(assessment.items.item_id, assessment.items.source_assessment_id, strict=True):
        if year and item_id not in sources[year].items:
            cause = f"item {item_id} is not among the measured items of {year}."
            raise InputError(
                assessment.assessment_id, cause, f"Check that {year} is published, and run again."
            )
        if year:
            borrowed[item_id] = _borrow(sources[year], item_id)
    return borrowed


def _from_anchor(
    assessment: Assessment, sources: Mapping[str, IrtModel], design: AssessmentDesign
) -> Borrowed:
    if not design.anchor:
        return {}
    source = sources[design.anchor]
    shared = set(assessment.items.item_id) & set(source.items)
    if (missing := sorted(set(design.anchor_items) - shared)) or not shared:
        what = f"anchor items {', '.join(missing[:5])} are not" if missing else "no item is"
        step = "Give shared questions the same item_id in both tests, or change `anchor` in assessment.toml."
        raise InputError(assessment.assessment_id, f"{what} in both this test and {design.anchor}.", step)
    return {item_id: _borrow(source, item_id) for item_id in design.anchor_items or shared}


def _given_curves(assessment: Assessment) -> ItemParameters:
    """Anchors whose parameters stand in the test's own items file. A `b` alone is a Rasch item."""
    items = assessment.items
    given = ItemParameters(np.nan_to_num(items.a, nan=1.0), items.b, np.nan_to_num(items.c))
    given = given.where(np.array([source is None for source in items.source_assessment_id]))
    is_possible = (given.a > 0) & (given.a < 20) & (np.abs(given.b) < 100) & (given.c >= 0) & (given.c < 1)
    if (bad := items.item_id[given.known & ~is_possible]).size:
        cause = f"the parameters of item {bad[0]} make no curve: a must be above 0, and c from 0 to under 1."
        step = "Give a, b and c in items.* with D = 1 and abilities of about 0 ± 1, or leave them empty."
        raise InputError(assessment.assessment_id, cause, step)
    return given


def _one_scale(assessment: Assessment, area: str, scales: set[AreaScale]) -> AreaScale:
    if len(scales) > 1:
        cause = f"the items of area {area} come from different scales, which cannot make one score."
        raise InputError(
            assessment.assessment_id, cause, "Give each scale's items an area of their own in items.*."
        )
    return next(iter(scales))
