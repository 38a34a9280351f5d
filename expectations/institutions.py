"""What a study's results must satisfy, worked out again in SQL."""

from expectations.suite import Check, Suite
from warehouse.schema.institutions import FOR_SIZE

WEIGHTS = Suite(
    "weights",
    """
    SELECT abs(sum(weight) - 1) < 1e-9 AS sums_to_one,
           min(weight) > 0 AS all_count,
           bool_and((basis = 'equal') = (consistency_ratio IS NULL)) AS has_ratio
    FROM marts.indicator_weights
    """,
    (
        Check("sums_to_one", "the weights sum to 1"),
        Check("all_count", "every output has some weight"),
        Check("has_ratio", "weights from judgements carry their consistency ratio"),
    ),
)


def _scores(suffix: str) -> Suite:
    """Of the paper's score, or with FOR_SIZE of the score for size."""
    return Suite(
        f"scores{suffix}",
        f"""
        WITH summed AS (
            SELECT institution_id, sum(weight * level{suffix}) / sum(weight) AS score_again,
                   sum(points_lost{suffix}) AS lost
            FROM marts.institution_improvements JOIN marts.indicator_weights USING (study_id, indicator)
            WHERE points_lost{suffix} IS NOT NULL GROUP BY institution_id
        ),
        graded AS (
            SELECT institution_id, score{suffix} AS score, grade{suffix} AS grade
            FROM marts.institution_grades
        )
        SELECT coalesce(abs(score - score_again) < 1e-8, score IS NULL AND score_again IS NULL) AS is_sum,
               abs(score + lost - 1) < 1e-8 AS losses_add_up,
               grade IS NOT DISTINCT FROM CASE
                   WHEN score >= 0.75 THEN 'excellent' WHEN score >= 0.5 THEN 'good'
                   WHEN score >= 0.25 THEN 'medium' WHEN score >= 0 THEN 'poor' END AS follows_score
        FROM graded LEFT JOIN summed USING (institution_id)
        """,
        (
            Check("is_sum", "a score is the weighted mean of its outputs' levels"),
            Check("losses_add_up", "a score and its lost points sum to 1"),
            Check("follows_score", "a grade follows from its score"),
        ),
    )


GRADES = Suite(
    "grades",
    """
    SELECT graded.study_id IS NOT NULL AND loaded.study_id IS NOT NULL AS is_matched,
           (predicted_grade IS NULL) = (model_version IS NULL) AS has_lineage,
           efficiency <= least(variable_returns_efficiency, peer_efficiency) + 1e-6 AS is_ordered
    FROM marts.institution_grades AS graded FULL JOIN core.institutions AS loaded USING (institution_id)
    """,
    (
        Check("is_matched", "every institution loaded has a row, and no other has"),
        Check("has_lineage", "a predicted grade names its model"),
        Check("is_ordered", "efficiency is no higher than with variable returns or fewer peers"),
    ),
)

TARGETS = Suite(
    "targets",
    """
    WITH achieved AS (
        SELECT alike.institution_id, indicator, min(value) AS lowest, max(value) AS highest
        FROM marts.like_institutions AS alike
        JOIN core.institution_indicators AS theirs ON theirs.institution_id = like_id
        WHERE indicator IN (SELECT indicator FROM marts.indicator_weights) GROUP BY ALL
    ),
    advised AS (
        SELECT *, least(*COLUMNS('^target_')) AS low_target, greatest(*COLUMNS('^target_')) AS high_target
        FROM marts.institution_improvements
    )
    SELECT CASE WHEN is_lower_better THEN high_target <= value ELSE low_target >= value END AS is_no_worse,
           CASE WHEN is_lower_better THEN low_target >= least(value, lowest)
                ELSE high_target <= greatest(value, highest) END AS is_within_reach,
           exemption IS NULL OR high_target IS NULL AS spares_the_exempt
    FROM advised JOIN marts.indicator_weights USING (study_id, indicator)
    LEFT JOIN achieved USING (institution_id, indicator)
    """,
    (
        Check("is_no_worse", "a target is no worse than today's value"),
        Check("is_within_reach", "a target is no better than what a like institution achieves"),
        Check("spares_the_exempt", "an exempt output has no target"),
    ),
)

MIXES = Suite(
    "peers",
    """
    WITH mixed AS (
        SELECT mix.institution_id, indicator, sum(weight * value) AS mixed
        FROM marts.institution_peers AS mix
        JOIN marts.institution_slacks AS peer ON peer.institution_id = peer_id
        GROUP BY ALL
    )
    SELECT CASE role WHEN 'input' THEN efficiency * value - slack ELSE value + slack END AS projected,
           abs(coalesce(mixed, 0) - projected) <= 1e-4 * max(value) OVER (PARTITION BY indicator) AS adds_up
    FROM marts.institution_slacks JOIN marts.institution_grades USING (institution_id)
    LEFT JOIN mixed USING (institution_id, indicator)
    """,
    (Check("adds_up", "the peers' mix makes an institution's outputs from its efficient share of inputs"),),
)

RESULTS = (GRADES, _scores(""), _scores(FOR_SIZE), TARGETS, MIXES)
