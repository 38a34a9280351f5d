"""Scores, grades, their stability, and what would raise them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.institutions.targets import SCORES
from tasks.institutions.weights import Weights
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.schema.institutions import IMPROVEMENTS
from warehouse.sources.institutions.study import Study, by_indicator
from warehouse.store.outputs import Output

LOPSIDED = 0.9


@step
def score_institutions(context: StepContext, assembled: Output, weighed: Output[Weights]) -> None:
    from models.institutions import scoring
    from models.institutions.improvement import improvements

    study = Study.open(assembled)
    names, normalisation = study.design.outputs, scoring.NORMALISATIONS[study.design.normalisation]
    weights, shifted = np.array(weighed.result.weights), np.array(weighed.result.shifted)
    outputs, groups = study.columns(names) * study.directions, study.group_numbers
    levels = scoring.normalise(outputs, groups, normalisation)
    scores = scoring.score(levels, weights)
    grades = scoring.grade(scores)
    stability, low, high = scoring.stability(levels, weights, shifted)
    advice = improvements(outputs, groups, normalisation, weights)

    worst_first = np.argsort(-advice.points_lost.round(12), axis=1, kind="stable")
    rows = by_indicator(
        context.dataset,
        study.ids,
        names,
        priority=worst_first.argsort(axis=1).ravel() + 1,
        value=study.columns(names).ravel(),
        level=levels.ravel(),
        points_lost=advice.points_lost.ravel(),
        target_alone=(advice.target_alone * study.directions).ravel(),
        target_together=(advice.target_together * study.directions).ravel(),
    )
    context.write(IMPROVEMENTS, rows.filter(np.isfinite(advice.points_lost).ravel()))

    has_score = grades >= 0
    has_next = has_score & (grades < len(scoring.CUTS))
    columns = {
        "score": scores,
        "grade": pa.array(np.take(scoring.GRADES, grades), mask=~has_score),
        "rank": pa.array(scoring.places(scores, groups), mask=~has_score),
        "grade_stability": stability,
        "score_low": low,
        "score_high": high,
        "held_back_by": pa.array(np.take(names, worst_first[:, 0]), mask=~(scores < 1)),
        "next_grade": pa.array(np.take(scoring.GRADES, grades + 1, mode="clip"), mask=~has_next),
        "points_to_next_grade": pa.array(scoring.CUTS.take(grades, mode="clip") - scores, mask=~has_next),
    }
    pq.write_table(pa.table(columns), context.path / SCORES)

    if unscored := int((~has_score).sum()):
        context.say(f"Without a score, since their empty outputs weigh over half: {unscored:,}.")
    if study.design.peer_group and (alone := int((scoring.cohorts(groups) < 0).sum())):
        small = f"a peer group of fewer than {scoring.MIN_GROUP_SIZE}"
        context.say(f"Ranked against the whole study, for having {small} or none: {alone:,}.")
    counts = np.bincount(grades[has_score], minlength=1)
    if study.design.normalisation == "min-max" and counts.max() > LOPSIDED * len(grades):
        crowded = f"{counts.max():,} of {len(grades):,} institutions {scoring.GRADES[counts.argmax()]}"
        context.say(
            f'Min-max scaling grades {crowded}. normalisation = "rank" suits skewed outputs.', loud=True
        )
