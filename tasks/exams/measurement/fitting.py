"""Make the measurement model of an ENEM year, a mock exam or a school's own test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from models.exams.calibration import REACH, Calibration, points_for
from models.exams.curves import ItemCurves
from models.exams.linking import distance, link_to_curves, link_to_scores
from models.exams.parameters import Model
from models.exams.scoring import ENEM_SCALES, OWN_SCALE, estimate_abilities
from models.exams.selection import NEEDS, Selection, select
from tasks.exams.measurement.auditing import as_letters, audit_area, rule_of
from tasks.exams.measurement.served import (
    ENEM_SCALE,
    AreaScale,
    Contents,
    MeasurementModel,
    Row,
    curve_row,
    curves_of,
)
from tasks.exams.measurement.sittings import Sitting, sample_sittings
from warehouse.errors import Refusal
from warehouse.exams.assessment import Assessment
from warehouse.exams.parts import Items

MOST_ITEMS = 10_000  # an area


@dataclass(frozen=True)
class Plan:
    sample: int
    most_steps: int
    model: Model | None = None
    anchor: str | None = None
    anchor_items: tuple[str, ...] = ()


def fit_enem(assessment: Assessment, plan: Plan) -> Contents:
    """INEP's curves make the scores, and our calibration is the check on them."""
    contents = Contents()
    for area, name in enumerate(assessment.areas):
        contents.scales[name] = AreaScale(ENEM_SCALE, ENEM_SCALES[name].slope, ENEM_SCALES[name].intercept)
        sittings = list(sample_sittings(assessment, area, plan.sample, chosen=True))
        audit_area(assessment, area, sittings, contents)
        for sitting in sittings:
            _check_sitting(assessment, sitting, plan, contents)
    return contents


def _check_sitting(assessment: Assessment, sitting: Sitting, plan: Plan, contents: Contents) -> None:
    name, block = assessment.areas[sitting.area], sitting.fair
    rows = [contents.items[item_id] for item_id in assessment.items.item_id[block.items]]
    served = curves_of(rows)
    has_curves = served.known.mean() > 0.5
    own_way = [
        index
        for index, each in enumerate(assessment.booklets)
        for row in contents.booklets
        if row["booklet_code"] == each.code and row["items"]
    ]
    block = block.rows(~np.isin(block.booklet[:, sitting.area], own_way))
    if len(block) < (NEEDS["3PL"][0] if has_curves else 1) or block.chosen is None:
        return
    rule = rule_of(rows)
    correct = rule.mark(as_letters(block.chosen))
    correct[:, rule.key < 0] = -1
    chosen = select(
        correct, model="3PL" if len(block) >= NEEDS["3PL"][0] else None, most_steps=plan.most_steps
    )

    fit, official = chosen.fit, block.official[:, sitting.area]
    sound = served.where(np.array([row["standing"] != "withheld" for row in rows]))
    if sound.known.mean() > 0.5:
        fit = link_to_curves(fit, sound)
    elif (scored := official > 0).sum() > 1 and official[scored].std() > 0:
        own = estimate_abilities(correct[scored], fit.curves, fit.grid(correct)).theta
        fit = link_to_scores(fit, own, ENEM_SCALES[name].theta(official[scored]))
    gaps = distance(fit.curves, served, fit.mean, fit.spread)
    _record(assessment, sitting, replace(chosen, fit=fit), contents, len(block), gap_to_scoring_curve=gaps)
    if not has_curves:
        for column, row in enumerate(rows):
            if row["standing"] == "withheld":
                row |= curve_row(fit.curves, column) | {"standing": _standing(chosen)}


def fit_mock(assessment: Assessment, sources: Mapping[str, MeasurementModel]) -> Contents:
    """Nothing is estimated: the curves and keys are those of the ENEM year."""
    contents, items = Contents(), assessment.items
    for item, row in _borrowed(assessment, sources, None).items():
        name = assessment.areas[items.area[item]]
        contents.items[items.item_id[item]] = row | {"area": name}
        scale = sources[items.source_assessment_id[item]].scales[row["area"]]
        if contents.scales.setdefault(name, scale) != scale:
            raise _mixed_scales(assessment, name)
    return contents


def fit_own(assessment: Assessment, sources: Mapping[str, MeasurementModel], plan: Plan) -> Contents:
    contents, items = Contents(), assessment.items
    borrowed = _borrowed(assessment, sources, plan)
    for item, item_id in enumerate(items.item_id):
        keyed = {
            key: borrowed[item][key] for key in ("answer_key", "key_from") if key in borrowed.get(item, ())
        }
        key = assessment.options[items.key[item]] if items.key[item] >= 0 else None
        contents.items[item_id] = {
            "area": assessment.areas[items.area[item]],
            "answer_key": key,
            "standing": "shrunken",
        }
        contents.items[item_id] |= keyed if "key_from" in keyed else {}
    held = {item: row for item, row in borrowed.items() if row["standing"] != "withheld"}
    anchors = _given_curves(items).where(~np.isin(np.arange(len(items)), list(held)))
    anchors = anchors.where(anchors.known, curves_of([held.get(item, {}) for item in range(len(items))]))
    marked = assessment.with_keys(contents.keys(assessment))
    for area, name in enumerate(assessment.areas):
        if (items.area == area).sum() > MOST_ITEMS:
            cause = f"area {name} has over {MOST_ITEMS:,} items, more than one calibration can take."
            raise Refusal(assessment.assessment_id, cause, "Split them into areas in items.*, and run again.")
        scales = {
            row["scale"] for item, row in held.items() if items.area[item] == area and anchors.known[item]
        }
        if len(scales) > 1:
            raise _mixed_scales(assessment, name)
        scale = (
            AreaScale(*scales.pop())
            if scales
            else AreaScale(assessment.assessment_id, OWN_SCALE.slope, OWN_SCALE.intercept)
        )
        for sitting in sample_sittings(marked, area, plan.sample, chosen=False):
            if not (block := sitting.fair).items.size:
                continue
            chosen = select(block.correct, anchors[block.items], model=plan.model, most_steps=plan.most_steps)
            fit = chosen.fit
            _record(
                assessment,
                sitting,
                chosen,
                contents,
                len(block),
                anchor_drift=chosen.drift,
                has_drifted=chosen.released,
            )
            scale = replace(
                scale, points=points_for(block.correct), reach=REACH, mean=fit.mean, spread=fit.spread
            )
            for item_id in items.item_id[items.area == area]:
                contents.items[item_id]["standing"] = _standing(chosen)
            for column, item_id in enumerate(items.item_id[block.items]):
                contents.items[item_id] |= curve_row(fit.curves, column)
        contents.scales[name] = scale
    return contents


def _given_curves(items: Items) -> ItemCurves:
    """Anchors whose parameters stand in the test's own items file."""
    given = ItemCurves(np.nan_to_num(items.a, nan=1.0), items.b, np.nan_to_num(items.c))
    return given.where(np.array([source is None for source in items.source_assessment_id]))


def _borrowed(
    assessment: Assessment, sources: Mapping[str, MeasurementModel], plan: Plan | None
) -> dict[int, Row]:
    """By item index, the rows of the items that another assessment's model knows, each with its scale."""
    items, borrowed = assessment.items, {}
    for item, (item_id, year) in enumerate(zip(items.item_id, items.source_assessment_id, strict=True)):
        is_anchor = plan is not None and item_id in (plan.anchor_items or (item_id,))
        source = sources.get(year or (plan and is_anchor and plan.anchor) or "")
        if source and (row := source.items.get(item_id)):
            scale = source.scales[row["area"]]
            borrowed[item] = {
                name: row.get(name, np.nan) for name in ("area", "a", "b", "c", "answer_key", "standing")
            }
            borrowed[item] |= {"scale": (scale.name, scale.slope, scale.intercept)} | (
                {"key_from": year} if year else {}
            )
        elif year:
            cause = f"item {item_id} is not among the measured items of {year}."
            raise Refusal(assessment.assessment_id, cause, f"Check that {year} is published, and run again.")
    if plan and plan.anchor:
        shared = {items.item_id[item] for item, row in borrowed.items() if "key_from" not in row}
        if (missing := sorted(set(plan.anchor_items) - shared)) or not shared:
            cause = (
                f"anchor items that it does not share with {plan.anchor}: {', '.join(missing[:5]) or 'all'}."
            )
            step = (
                "Give shared questions the same item_id in both tests, or change `anchor` in assessment.toml."
            )
            raise Refusal(assessment.assessment_id, cause, step)
    return borrowed


def _mixed_scales(assessment: Assessment, area: str) -> Refusal:
    cause = f"the items of area {area} come from different scales, which cannot make one score."
    return Refusal(
        assessment.assessment_id, cause, "Give each scale's items an area of their own in items.*."
    )


def _standing(chosen: Selection) -> str:
    return "shrunken" if chosen.is_shrunken else "calibrated"


def _record(
    assessment: Assessment,
    sitting: Sitting,
    chosen: Selection,
    contents: Contents,
    students: int,
    **per_item: np.ndarray,
) -> None:
    fit: Calibration = chosen.fit
    held = np.isfinite(chosen.drift) & ~chosen.released
    for column, item_id in enumerate(assessment.items.item_id[sitting.fair.items]):
        if fit.curves.known[column]:
            row = curve_row(fit.curves, column) | curve_row(fit.errors, column, "_se")
            row |= {name: values[column] for name, values in per_item.items()}
            contents.estimates.setdefault(item_id, row | {"model": "anchor" if held[column] else fit.model})
    contents.calibrations.append(
        {
            "area": assessment.areas[sitting.area],
            "sitting": sitting.number,
            "model": fit.model,
            "is_shrunken": chosen.is_shrunken,
            "reason": chosen.reason,
            "students": students,
            "has_converged": fit.converged,
            "steps": fit.steps,
            "remaining_gain": fit.remaining_gain,
            "log_likelihood": fit.log_likelihood,
            "held_out_gain": chosen.held_out_gain,
            "population_mean": fit.mean,
            "population_sd": fit.spread,
            "anchors": int(held.sum()),
            "rejected": chosen.rejected,
        }
    )
