"""What must hold of scores and item statistics before they are published."""

from expectations.suite import Check, Suite
from warehouse.schema.exams.scores import STATUSES

_UNSCORED = ", ".join(str(STATUSES.index(name)) for name in ("withheld", "wrong colour", "blank"))
_ESTIMATED = ", ".join(str(STATUSES.index(name)) for name in ("calibrated", "shrunken"))

SCORES = Suite(
    "scores",
    f"""
        SELECT
            bool_and(abs(official_gap) <= 1) FILTER (status NOT IN ({_ESTIMATED})) AS is_official,
            bool_and(coalesce(tenths BETWEEN -10000 AND 20000 AND se_tenths > 0, status IN ({_UNSCORED})))
                AS is_plausible
        FROM storage.scores
    """,
    (
        Check("is_official", "no score from INEP's curves is over 0.1 from the official one"),
        Check(
            "is_plausible",
            "every score is on its scale and has an error",
            "Check the anchors' parameters in items.*: they must be on a scale of about 0 ± 1.",
        ),
    ),
)

REPAIRS = Suite(
    "score repairs",
    "SELECT held_out_share FROM marts.score_repairs",
    (Check("held_out_share", "every repair reproduces students outside its fit", between=(0.99, 1)),),
)

ITEMS = Suite(
    "item statistics",
    """
        SELECT statistics.item_id IS NOT NULL AS is_described,
            isfinite(a + b + c) AND c >= 0 AND c < 1 AS is_curve
        FROM core.items LEFT JOIN marts.item_statistics AS statistics USING (assessment_id, item_id)
    """,
    (Check("is_described", "every item has statistics"), Check("is_curve", "every curve is a probability")),
)
