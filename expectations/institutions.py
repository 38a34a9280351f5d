"""What a study's results must satisfy, worked out again in SQL."""

from expectations.suite import Check, Suite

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

GRADES = Suite(
    "grades",
    """
    WITH summed AS (
        SELECT institution_id, sum(weight * level) / sum(weight) AS score_again, sum(points_lost) AS lost
        FROM marts.institution_improvements JOIN marts.indicator_weights USING (study_id, indicator)
        GROUP BY institution_id
    )
    SELECT graded.study_id IS NOT NULL AND loaded.study_id IS NOT NULL AS is_matched,
           coalesce(abs(score - score_again) < 1e-8, score IS NULL AND score_again IS NULL) AS is_sum,
           abs(score + lost - 1) < 1e-8 AS losses_add_up,
           grade IS NOT DISTINCT FROM CASE
               WHEN score >= 0.75 THEN 'excellent' WHEN score >= 0.5 THEN 'good'
               WHEN score >= 0.25 THEN 'medium' WHEN score >= 0 THEN 'poor' END AS follows_score,
           (predicted_grade IS NULL) = (model_version IS NULL) AS has_lineage,
           efficiency <= least(variable_returns_efficiency, peer_efficiency) + 1e-6 AS is_ordered
    FROM marts.institution_grades AS graded
    FULL JOIN core.institutions AS loaded USING (institution_id)
    LEFT JOIN summed USING (institution_id)
    """,
    (
        Check("is_matched", "every institution loaded has a row, and no other has"),
        Check("is_sum", "a score is the weighted mean of its outputs' levels"),
        Check("losses_add_up", "a score and its lost points sum to 1"),
        Check("follows_score", "a grade follows from its score"),
        Check("has_lineage", "a predicted grade names its model"),
        Check("is_ordered", "efficiency is no higher than with variable returns or fewer peers"),
    ),
)

TARGETS = Suite(
    "targets",
    """
    SELECT CASE WHEN is_lower_better THEN greatest(target_alone, target_together) <= value
                ELSE least(target_alone, target_together) >= value END AS is_no_worse
    FROM marts.institution_improvements JOIN marts.indicator_weights USING (study_id, indicator)
    """,
    (Check("is_no_worse", "a target is no worse than today's value"),),
)
