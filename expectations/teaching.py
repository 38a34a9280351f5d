"""What must hold of traits and study plans before anyone sees them."""

from expectations.suite import Check, Suite
from warehouse.schema.exams.recommendations import unpacked

# Lists are unpacked for this many students. What they name is checked for all, through the exposure counts.
STUDENTS_UNPACKED = 5000

LISTED_ITEMS = Suite(
    "items in study plans",
    """
    SELECT item_id IS NOT NULL AS is_known,
        as_practice = 0 OR is_candidate AS is_allowed,
        as_review = 0 OR item_assessment_id = assessment_id AS is_own,
        as_practice = 0 OR item_assessment_id = assessment_id OR place IS NOT NULL AS can_be_found
    FROM storage.exposure LEFT JOIN storage.catalogue USING (assessment_id, item)
    """,
    (
        Check("is_known", "every item listed is in the catalogue"),
        Check("is_allowed", "no annulled, mistrusted or reserved item is set as practice"),
        Check("is_own", "only the assessment's own items are reviewed"),
        Check("can_be_found", "another year's item comes with its booklet and place"),
    ),
)

LISTS = Suite(
    "study plans",
    f"""
    SELECT count(*) = count(DISTINCT item) AS has_no_repeat, max(expected_success) AS expected_success
    FROM ({unpacked(f"(SELECT student_key, picks FROM storage.lessons LIMIT {STUDENTS_UNPACKED})")})
    GROUP BY student_key
    """,
    (
        Check("has_no_repeat", "no list repeats an item"),
        Check("expected_success", "expected success is a probability", between=(0, 1)),
    ),
)

TEACHING_SUITES = (LISTED_ITEMS, LISTS)
