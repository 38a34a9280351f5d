"""Domain checks on an ENEM year as loaded.

They refuse what no repair could mend. A few wrong keys or misplaced curves pass on to the audit.
"""

from expectations.suite import Check, Suite

# Real booklets correlate at 0.8 or more, and a shifted or wrongly keyed one at about 0.
MIN_CORRELATION = 0.5
# For files without official scores. Guessing gets 0.2 right, and real CH and LC booklets 0.3 or more.
# Real CN and MT booklets come too close to guessing to be judged so.
MIN_SHARE_CORRECT = 0.24
_AS_PUBLISHED = "Load the file as INEP published it."
_SHIFTED = "The keys may be another booklet's, or the answers shifted, as when LC's 50 marks are cut to 45."

ITEM_PARAMETERS = Suite(
    "ENEM item parameters",
    "SELECT published_a, published_b, published_c FROM core.items",
    tuple(
        Check(
            f"published_{name}",
            f"NU_PARAM_{name.upper()} runs from {low} to {high}",
            f"A spreadsheet may have taken the decimal points for thousands marks. {_AS_PUBLISHED}",
            between=(low, high),
        )
        # Far wider than a textbook's, as INEP's own are.
        for name, low, high in (("a", 0, 50), ("b", -200, 200), ("c", 0, 1))
    ),
)

ANSWER_SHEETS = Suite(
    "ENEM answer sheets",
    f"""
    WITH judged AS (
        SELECT *, sheets - blank_sheets AS answered,
            answered >= 30 AND score_correlation < {MIN_CORRELATION} AS is_unlike_scores,
            answered >= 100 AND score_correlation IS NULL AND area IN ('CH', 'LC')
                AND share_correct < {MIN_SHARE_CORRECT} AS is_like_guessing
        FROM core.booklets
    )
    SELECT
        coalesce(sum(sheets) FILTER (is_unlike_scores), 0) <= 0.1 * sum(sheets) AS follows_scores,
        coalesce(sum(sheets) FILTER (is_like_guessing), 0) <= 0.1 * sum(sheets) AS beats_guessing,
        sum(blank_sheets) <= 10 + 0.05 * sum(sheets) AS has_few_blanks,
        sum(zero_scores) <= 10 + 0.05 * sum(sheets) AS has_few_zeros
    FROM judged GROUP BY area
    """,
    (
        Check(
            "follows_scores",
            "in each area, the number right rises with the official score",
            f"{_SHIFTED} {_AS_PUBLISHED}",
        ),
        Check(
            "beats_guessing",
            "where there are no official scores, students do better than guessing in CH and LC",
            f"{_SHIFTED} {_AS_PUBLISHED}",
        ),
        Check(
            "has_few_blanks",
            "in each area, at most 5% of the sheets are blank",
            f"Absentees may have been marked as present in TP_PRESENCA_*. {_AS_PUBLISHED}",
        ),
        Check(
            "has_few_zeros",
            "in each area, at most 5% of the answered sheets have a score of zero",
            f"Empty cells of NU_NOTA_* may have been filled with zeros. {_AS_PUBLISHED}",
        ),
    ),
)
