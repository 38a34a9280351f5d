"""Domain checks on texts and their screening. They select flags only, so no word or id reaches a result."""

from expectations.suite import Check, Suite
from warehouse.schema.disclosure import SMALLEST_CELL

CORPUS = Suite(
    "labelled corpus",
    """
    SELECT length(text) > 0 AS has_text,
        count(DISTINCT lower(label)) OVER (PARTITION BY md5(text)) = 1 AS has_one_label,
        min(split) OVER same_text = max(split) OVER same_text AS is_on_one_side
    FROM core.labelled_texts
    WINDOW same_text AS (PARTITION BY md5(lower(text)))
    """,
    (
        Check("has_text", "no labelled text is empty"),
        Check("has_one_label", "no text has two labels"),
        Check("is_on_one_side", "no text is on two sides of the split"),
    ),
)

SCREENING = Suite(
    "screening",
    """
    SELECT texts.text_key IS NOT NULL AND predictions.text_key IS NOT NULL AS is_screened,
        (predicted_label IS NULL) = (abstain_reason IS NOT NULL) AS has_label_or_reason,
        abstain_reason IS NULL OR concern_score IS NOT NULL OR needs_review AS is_read_or_reviewed,
        needs_review = (priority IS NOT NULL) AND (needs_review OR concern IS NULL) AS flag_is_queued,
        concern IS NULL OR coalesce(contains(texts.text, passage), false) AS passage_is_in_text,
        abs(list_sum(map_values(probabilities)) - 1) < 1e-4 AS sums_to_one
    FROM core.student_texts AS texts
    FULL JOIN marts.condition_predictions AS predictions ON texts.text_key = predictions.text_key
    """,
    (
        Check("is_screened", "every text has a prediction, and every prediction a text"),
        Check("has_label_or_reason", "a text has either a label or a reason to abstain"),
        Check("is_read_or_reviewed", "a text that no model read goes to review"),
        Check("flag_is_queued", "a concern needs review, and what needs review has a priority"),
        Check("passage_is_in_text", "a concern quotes a passage of its own text"),
        Check("sums_to_one", "a text's probabilities add up to one"),
    ),
)

SUMMARY = Suite(
    "condition summary",
    """
    SELECT students, count(*) FILTER (is_suppressed) OVER () != 1 OR count(*) OVER () = 1 AS is_unrecoverable
    FROM marts.condition_summary
    """,
    (
        Check("students", "no small count is shown", between=(SMALLEST_CELL, None)),
        Check("is_unrecoverable", "the total does not give away a hidden count"),
    ),
)
