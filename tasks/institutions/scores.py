"""Scores, grades, their stability, and what would raise them: the paper's, and those for size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.institutions.reach import Reach, find_reach
from tasks.institutions.size import Size
from tasks.institutions.targets import SCORES
from tasks.institutions.weights import Weights
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.schema.institutions import (
    ADVISED_COLUMNS,
    FOR_SIZE,
    GRADED_COLUMNS,
    GRADES,
    IMPROVEMENTS,
    KIND_HAS_NONE,
    LIKE_HAVE_NONE,
)
from warehouse.sources.institutions.study import Study, by_indicator
from warehouse.store.outputs import Output

if TYPE_CHECKING:
    from models.institutions.scoring import Measure

LOPSIDED = 0.9
Columns = dict[str, Any]


@dataclass(frozen=True)
class Standing:
    """Columns of marts.studies."""

    size_indicator: str | None
    outputs_for_size: list[str]
    size_correlation: float | None = None
    size_correlation_for_size: float | None = None
    leading_score: str = "score"


@step
def score_institutions(
    context: StepContext, assembled: Output, weighed: Output[Weights], sized: Output[Size]
) -> Standing:
    from models.institutions.scoring import NORMALISATIONS, measures
    from models.institutions.size import measures_for_size

    study, size = Study.open(assembled), sized.result
    names, normalisation = study.design.outputs, NORMALISATIONS[study.design.normalisation]
    outputs, groups, sizes = study.outputs, study.group_numbers, size.values(study)
    reach = find_reach(context, study, size)
    as_they_stand = measures(outputs, groups, normalisation)
    graded, advised = _grade(study, as_they_stand, study.applies, weighed.result, reach)

    # A kind with none of an output is no peer in it. One whose like have none stays a peer, or else
    # following a plan could change who the peers are.
    is_peer = study.applies & (reach.exemptions != KIND_HAS_NONE) & (np.array(names) != size.column)
    counts = is_peer & (reach.exemptions != LIKE_HAVE_NONE)
    counts = np.where(counts.any(axis=1, keepdims=True), counts, is_peer)
    for_size = measures_for_size(
        np.where(is_peer, outputs, np.nan), groups, normalisation, sizes, size.grows(study)
    )
    # With no size, the rates alone would pass for a grade.
    counts &= np.isfinite(sizes)[:, None] | (not size.outputs)
    counts &= np.isfinite(graded["score"])[:, None]
    graded_for_size, advised_for_size = _grade(study, for_size, counts, weighed.result, reach)
    graded |= {name + FOR_SIZE: graded_for_size[name] for name in GRADED_COLUMNS} | {"size": sizes}
    advised |= {name + FOR_SIZE: advised_for_size[name] for name in ADVISED_COLUMNS}
    advised |= {"value": study.columns(names), "within_reach": reach.ceilings * study.directions}

    pq.write_table(pa.table(graded), context.path / SCORES)
    cells = {name: values.ravel() for name, values in advised.items()}
    exemptions = pa.array(reach.exemptions.ravel(), mask=reach.exemptions.ravel() == "")
    rows = by_indicator(context.dataset, study.ids, names, exemption=exemptions, **cells)
    context.write(IMPROVEMENTS, rows.filter(np.isfinite(cells["points_lost"])))
    standing = _standing(context, size, graded)
    _comment(context, study, graded)
    return standing


def _grade(
    study: Study, measures: Sequence["Measure"], counts: np.ndarray, weighed: Weights, reach: Reach
) -> tuple[Columns, Columns]:
    """Columns by institution, and by institution and output. `counts` says which cells are scored."""
    from models.institutions import scoring
    from models.institutions.improvement import improvements

    outputs, weights = study.outputs, np.array(weighed.weights) * counts
    levels = np.where(counts, scoring.measure(outputs, measures), np.nan)
    scores = scoring.score(levels, weights)
    grades = scoring.grade(scores)
    stability, low, high = scoring.stability(levels, weights, np.array(weighed.shifted))
    advice = improvements(outputs, measures, weights, reach.ceilings)
    typical = np.full(outputs.shape, np.nan)
    for rows, column, ruler in measures:
        typical[rows, column] = ruler.median

    points_lost = np.where(np.isfinite(levels), advice.points_lost, np.nan)
    is_asked = reach.exemptions == ""
    to_regain = np.where(np.isfinite(points_lost), np.where(is_asked, points_lost.round(12), -1), -2)
    worst_first = np.argsort(-to_regain, axis=1, kind="stable")
    has_score = grades >= 0
    has_next = has_score & (grades < len(scoring.CUTS))
    graded = {
        "score": scores,
        "grade": pa.array(np.take(scoring.GRADES, grades), mask=~has_score),
        "rank": pa.array(scoring.places(scores, study.group_numbers), mask=~has_score),
        "grade_stability": stability,
        "score_low": low,
        "score_high": high,
        "held_back_by": pa.array(
            np.take(study.design.outputs, worst_first[:, 0]), mask=to_regain.max(1) <= 0
        ),
        "next_grade": pa.array(np.take(scoring.GRADES, grades + 1, mode="clip"), mask=~has_next),
        "points_to_next_grade": pa.array(scoring.CUTS.take(grades, mode="clip") - scores, mask=~has_next),
    }
    advised = {
        "priority": worst_first.argsort(axis=1) + 1,
        "level": levels,
        "typical": np.where(counts, typical, np.nan) * study.directions,
        "points_lost": points_lost,
        "target_alone": advice.target_alone * study.directions,
        "target_together": np.where(is_asked, advice.target_together, np.nan) * study.directions,
    }
    return graded, advised


def _standing(context: StepContext, size: Size, graded: Columns) -> Standing:
    from models.institutions.size import MOSTLY_SIZE, rank_correlation

    if not size.column:
        return Standing(None, [])
    papers, fair = (rank_correlation(graded[name], graded["size"]) for name in ("score", "score_for_size"))
    if not size.outputs or abs(papers) < MOSTLY_SIZE:
        return Standing(size.column, size.outputs, papers, fair)
    counts = Counter(graded["grade_for_size"].to_pylist())
    tally = ", ".join(f"{counts[grade]:,} {grade}" for grade in GRADES)
    context.say(
        f"Read grade_for_size first: {tally}. The paper's score mostly follows {size.column} "
        f"(rank correlation {papers:.2f}; score_for_size, {fair:.2f})."
    )
    return Standing(size.column, size.outputs, papers, fair, "score_for_size")


def _comment(context: StepContext, study: Study, graded: Columns) -> None:
    from models.institutions.scoring import MIN_GROUP_SIZE, cohorts

    design, counts = study.design, Counter(graded["grade"].to_pylist())
    for name, applies, values in zip(
        design.outputs, study.applies.T, study.columns(design.outputs).T, strict=True
    ):
        if not applies.all():
            having = int((values[~applies] > 0).sum())
            said = f"By applies_when, {name} is left out of the scores of {(~applies).sum():,}"
            context.say(f"{said}, though {having:,} of them have some." if having else f"{said}.")
    if unscored := counts.pop(None, 0):
        context.say(f"Without a score, since their empty outputs weigh over half: {unscored:,}.")
    if design.peer_group and (alone := int((cohorts(study.group_numbers) < 0).sum())):
        small = f"a peer group of fewer than {MIN_GROUP_SIZE}"
        context.say(f"Ranked against the whole study, for having {small} or none: {alone:,}.")
    for grade, count in counts.items():
        if design.normalisation == "min-max" and count > LOPSIDED * len(study.ids):
            crowded = f"{count:,} of {len(study.ids):,} institutions {grade}"
            context.say(
                f'Min-max scaling grades {crowded}. normalisation = "rank" suits skewed outputs.', loud=True
            )
