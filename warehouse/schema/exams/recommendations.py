"""Students' traits, the explanation of each, and what they should practise."""

from warehouse.schema.exams.core import AREA, ASSESSMENT_ID, ITEM_ID, STUDENT_ID
from warehouse.schema.exams.recommender import (
    BASIS,
    BECAUSE_AT,
    EXPOSURE_COUNTS,
    ITEM_ASSESSMENT_ID,
    ITEM_BITS,
    LOCATION,
    OVERALL,
    PROGRESS_COLUMNS,
    SKILL,
    SUCCESS_AT,
    SUCCESS_BITS,
    TRAIT_LIST,
    WIDENED_AT,
)
from warehouse.schema.tables import MODEL_VERSION, Column, Table

_RELEVANCE = Column(
    "relevance", "DOUBLE", "How much of the overall trait comes from here. Negative lowers it."
)
# Decimals add up exactly, so the order of the rows cannot show in a total.
_TOTAL = "sum(relevance::DECIMAL(18, 12))::DOUBLE AS relevance"

STUDENT_TRAITS = Table(
    "marts.student_traits",
    "One row per student with an answer. Later answers to the assessment's own items count.",
    (ASSESSMENT_ID, STUDENT_ID, OVERALL, TRAIT_LIST, MODEL_VERSION),
    view="""
        SELECT * FROM storage.lessons
        JOIN storage.students USING (student_key)
        JOIN (SELECT assessment_id, model_version FROM marts.teaching_models) USING (assessment_id)
    """,
)


def unpacked(lessons: str) -> str:
    """The rows of the lists in a FROM clause that has `picks`, beside its other columns."""
    item, success = 2**ITEM_BITS - 1, 2**SUCCESS_BITS - 1
    return f"""
        SELECT * EXCLUDE (pick), (pick & {item})::INTEGER AS item,
            ((pick >> {BECAUSE_AT}) & {item})::INTEGER - 1 AS because,
            ((pick >> {SUCCESS_AT}) & {success}) / 1000 AS expected_success,
            pick >> {WIDENED_AT} = 1 AS is_widened
        FROM (
            SELECT * EXCLUDE (picks), unnest(picks) AS pick, unnest(range(1, len(picks) + 1)) AS rank
            FROM {lessons}
        )
    """


_LISTS = """(
    SELECT assessment_id, student_id, picks FROM storage.lessons JOIN storage.students USING (student_key)
)"""
RECOMMENDATIONS = Table(
    "marts.student_recommendations",
    "One row per student and rank: first the misses to review, then unseen items to practise.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        Column("rank", "BIGINT", "The row's place in the list, from 1."),
        Column("kind", "VARCHAR", "review is an item that the student missed; practice one not yet seen."),
        ITEM_ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        SKILL,
        Column("expected_success", "DOUBLE", "The chance that a student of this ability gets it right."),
        Column("because_item_id", "VARCHAR", "The miss behind the row. Empty if the area had none."),
        Column("relevance", "DOUBLE", "That miss's relevance to the overall trait."),
        *LOCATION,
        BASIS,
        Column(
            "is_widened", "BOOLEAN", "Whether the difficulty window had to be widened to take the item in."
        ),
        MODEL_VERSION,
    ),
    view=f"""
        SELECT picks.assessment_id, student_id, rank, expected_success, is_widened,
            CASE WHEN picks.item = because THEN 'review' ELSE 'practice' END AS kind,
            listed.* EXCLUDE (assessment_id),
            missed.item_id AS because_item_id, missed.miss_relevance AS relevance
        FROM ({unpacked(_LISTS)}) AS picks
        JOIN storage.catalogue AS listed USING (assessment_id, item)
        LEFT JOIN storage.catalogue AS missed
            ON missed.assessment_id = picks.assessment_id AND missed.item = because
    """,
)

RELEVANCE = Table(
    "marts.student_relevance",
    "One row per answer: its share of the overall trait. It is computed when read, so filter by student.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        ITEM_ID,
        AREA,
        SKILL,
        Column("is_correct", "BOOLEAN", "At the latest try, if the item was practised since."),
        _RELEVANCE,
        MODEL_VERSION,
    ),
    view="""
        WITH later AS (
            SELECT assessment_id, student_id, item_id, is_correct
            FROM storage.later_answers
            JOIN storage.students USING (student_key) JOIN storage.catalogue USING (assessment_id, item)
            WHERE item_assessment_id = assessment_id
        ), aside AS (
            SELECT assessment_id, student_id, area
            FROM storage.sheets_aside JOIN storage.students USING (student_key)
        ), answers AS (
            SELECT assessment_id, student_id, item_id,
                coalesce(answer = repaired_key, is_correct) AS is_correct
            FROM core.responses
            JOIN (SELECT * EXCLUDE (area) FROM marts.machine_items) USING (assessment_id, item_id)
            ANTI JOIN aside USING (assessment_id, student_id, area)
            ANTI JOIN later USING (assessment_id, student_id, item_id)
            UNION ALL FROM later
        )
        SELECT *, relevance_weight * (is_correct::INTEGER - mean_response) AS relevance
        FROM answers JOIN marts.machine_items USING (assessment_id, item_id)
        WHERE is_correct IS NOT NULL
    """,
)


def _totals(name: str, *groups: Column) -> Table:
    return Table(
        f"marts.{name}_relevance",
        f"One row per student and {name}: the total of marts.student_relevance. Filter by student.",
        (
            ASSESSMENT_ID,
            STUDENT_ID,
            *groups,
            Column("answers", "BIGINT", "How many answers there are."),
            Column("misses", "BIGINT", "How many of them are wrong."),
            _RELEVANCE,
            MODEL_VERSION,
        ),
        view=f"""
            SELECT assessment_id, student_id, {", ".join(column.name for column in groups)}, model_version,
                count(*) AS answers, count(*) FILTER (NOT is_correct) AS misses, {_TOTAL}
            FROM marts.student_relevance GROUP BY ALL
        """,
    )


EXPLANATIONS = Table(
    "marts.student_explanations",
    "One row per student: overall = relevance + bias_share. Filter by student.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        OVERALL,
        Column("relevance", "DOUBLE", "The total of the student's answers in marts.student_relevance."),
        Column("bias_share", "DOUBLE", "The rest: near 0, plus what is inferred about items not presented."),
        MODEL_VERSION,
    ),
    view=f"""
        SELECT *, overall - relevance AS bias_share
        FROM marts.student_traits JOIN (
            SELECT assessment_id, student_id, {_TOTAL}
            FROM marts.student_relevance GROUP BY ALL
        ) USING (assessment_id, student_id)
    """,
)

PROGRESS = Table(
    "marts.practice_progress",
    "One row per student and area in which they have practised.",
    (ASSESSMENT_ID, STUDENT_ID, *PROGRESS_COLUMNS, MODEL_VERSION),
    view="""
        SELECT * FROM storage.practice_progress
        JOIN storage.students USING (student_key) JOIN marts.teaching_models USING (assessment_id)
    """,
)

EXPOSURE = Table(
    "marts.item_exposure",
    "One row per assessment and item that its students' lists hold: how often it is recommended.",
    (ASSESSMENT_ID, ITEM_ASSESSMENT_ID, ITEM_ID, AREA, SKILL, *EXPOSURE_COUNTS, MODEL_VERSION),
    view="""
        SELECT * FROM storage.catalogue JOIN (
            SELECT assessment_id, item,
                sum(as_practice)::BIGINT AS as_practice, sum(as_review)::BIGINT AS as_review
            FROM storage.exposure GROUP BY ALL
        ) USING (assessment_id, item)
    """,
)

AREA_RELEVANCE, SKILL_RELEVANCE = _totals("area", AREA), _totals("skill", AREA, SKILL)
