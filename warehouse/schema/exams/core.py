"""Who sat each assessment, its items, and every answer."""

from warehouse.schema.exams.sheets import (
    AREAS,
    GROUPS,
    LANGUAGES,
    NOT_SHOWN,
    PLACES,
    SHEET_OPTIONS,
    sheet_columns,
)
from warehouse.schema.tables import Column, Table

ASSESSMENT_ID = Column(
    "assessment_id", "VARCHAR", "An ENEM year, as in enem-2018, or the name of a test's folder."
)
STUDENT_ID = Column("student_id", "VARCHAR", "The student's id, exactly as in the source.")
STUDENT_KEY = Column(
    "student_key", "BIGINT", "Stands for one student in one assessment. It can change between releases."
)
ITEM_ID = Column("item_id", "VARCHAR", "The item's id within its assessment. For ENEM, CO_ITEM.")
AREA = Column("area", "VARCHAR", "The subject area. ENEM's are CN, CH, LC and MT.")
ROSTER = Column("roster", "VARCHAR", "The list of people within which student_id names one person.")

_LANGUAGE = Column("language", "VARCHAR", "The foreign language, where there is a choice.", optional=True)
_SITTING = Column(
    "sitting",
    "SMALLINT",
    "0 is the regular sitting; reapplications follow. Empty if not known.",
    optional=True,
)
_IS_CORRECT = Column(
    "is_correct", "BOOLEAN", "Blank and double marks are wrong. Empty for an annulled item.", optional=True
)
_ANSWER = Column(
    "answer",
    "VARCHAR",
    "The option chosen, where the source has it. On a sheet, . is blank and * a double mark.",
    optional=True,
)
_GROUP_MEANINGS = {
    "sex": "Sex",
    "race": "Self-declared race or colour",
    "school_type": "The kind of school: public, private, abroad or not answered",
    "exam_state": "The state where the exam was sat",
    "income": "The household's monthly income band",
    "school": "The school",
    "class": "The class",
}
_GROUPS = tuple(
    Column(name, "VARCHAR", f"{_GROUP_MEANINGS[name]}, where the source has it.", optional=True)
    for name in GROUPS
)
PLANES = [name for area in AREAS for name in sheet_columns(area)[1:]]

ASSESSMENTS = Table(
    "core.assessments",
    "One row per assessment.",
    (
        ASSESSMENT_ID,
        ROSTER,
        Column(
            "kind",
            "VARCHAR",
            "An ENEM year, a mock exam or a school's own test.",
            allowed=("enem", "mock", "own"),
        ),
        Column(
            "students",
            "BIGINT",
            "How many sat at least one area when it was loaded. 0 for an item file alone.",
        ),
        Column("items", "INTEGER", "How many items it has, over all its booklets."),
    ),
)

ITEMS = Table(
    "core.items",
    "One row per assessment and item.",
    (
        ASSESSMENT_ID,
        Column("item", "INTEGER", "The item's index in its assessment, by which the storage tables name it."),
        ITEM_ID,
        AREA,
        Column(
            "skill", "VARCHAR", "The skill tested. ENEM numbers them 1 to 30 within an area.", optional=True
        ),
        Column("answer_key", "VARCHAR", "The option that answers are marked against.", optional=True),
        Column("published_key", "VARCHAR", "The key in the item file. X means annulled.", optional=True),
        Column(
            "published_a", "DOUBLE", "The published 3PL discrimination, before any repair.", optional=True
        ),
        Column("published_b", "DOUBLE", "The published 3PL difficulty, before any repair.", optional=True),
        Column("published_c", "DOUBLE", "The published 3PL guessing rate, before any repair.", optional=True),
        Column("is_abandoned", "BOOLEAN", "Whether INEP left the item out of the official score."),
        Column("is_annulled", "BOOLEAN", "Whether the item has no right answer."),
        _LANGUAGE,
        _SITTING,
        Column(
            "colour",
            "VARCHAR",
            "The colour of a booklet of that sitting which holds the item.",
            optional=True,
        ),
        Column(
            "place", "SMALLINT", "The item's rank within its area in that booklet, from 1.", optional=True
        ),
        Column(
            "source_assessment_id", "VARCHAR", "The ENEM year that a mock exam took it from.", optional=True
        ),
    ),
    key=("assessment_id", "item_id"),
)

_BOOKLET = Column("booklet", "SMALLINT", "The booklet's index in its assessment.")
BOOKLETS = Table(
    "core.booklets",
    "One row per ENEM booklet that can be scored, and language.",
    (
        ASSESSMENT_ID,
        _BOOKLET,
        Column("booklet_code", "INTEGER", "CO_PROVA."),
        AREA,
        _LANGUAGE,
        Column("colour", "VARCHAR", "The colour of its cover. Sittings reuse the colours.", optional=True),
        _SITTING,
        Column("sheets", "BIGINT", "How many students sat it, when the year was loaded."),
        Column("blank_sheets", "BIGINT", "How many of them marked nothing."),
        Column("zero_scores", "BIGINT", "How many marked something and yet have an official score of zero."),
        Column(
            "share_correct",
            "DOUBLE",
            "The share of right answers on the sheets that are not blank.",
            optional=True,
        ),
        Column(
            "score_correlation", "DOUBLE", "Between the number right and the official score.", optional=True
        ),
    ),
)

STORED_PLACES = Table(
    "storage.places",
    "One row per ENEM booklet and place in it.",
    (
        ASSESSMENT_ID,
        _BOOKLET,
        Column("place", "SMALLINT", "The rank within the booklet's area, from 1.", between=(1, PLACES)),
        Column("item", "INTEGER", "The item there: core.items.item."),
    ),
)

# Text is dear to store, so the labels that many students share are stored once for each combination.
SHARED_GROUPS = ("sex", "race", "school_type", "exam_state", "income")
_PROFILE = Column("profile", "BIGINT", "Stands for an assessment, a language and a combination of groups.")
_LANGUAGE_CODE = Column("language", "TINYINT", "0 English, 1 Spanish.", optional=True)
_BOOKLETS_SAT = tuple(
    Column(f"booklet_{area.lower()}", "SMALLINT", f"The ENEM booklet sat in {area}.", optional=True)
    for area in AREAS
)

PROFILES = Table(
    "storage.profiles",
    "One row per assessment, language and combination of groups that occurs.",
    (_PROFILE, ASSESSMENT_ID, _LANGUAGE_CODE, *(each for each in _GROUPS if each.name in SHARED_GROUPS)),
)

ENROLMENTS = Table(
    "storage.enrolments",
    "One row per assessment and student. Read it as core.students.",
    (
        STUDENT_KEY,
        STUDENT_ID,
        _PROFILE,
        *(each for each in _GROUPS if each.name not in SHARED_GROUPS),
        *_BOOKLETS_SAT,
    ),
)

STORED_STUDENTS = Table(
    "storage.students",
    "One row per assessment and student: what each student_key stands for.",
    (STUDENT_KEY, ASSESSMENT_ID, STUDENT_ID, _LANGUAGE_CODE, *_GROUPS, *_BOOKLETS_SAT),
    view="FROM storage.enrolments JOIN storage.profiles USING (profile)",
)

STORED_SHEETS = Table(
    "storage.sheets",
    "One row per ENEM student who sat. A sheet is three words, whose bits spell the options marked.",
    (
        STUDENT_KEY,
        *(Column(name, "BIGINT", "One bit of each of 45 answers.") for name in PLANES),
    ),
)

STORED_ANSWERS = Table(
    "storage.answers",
    "One row per answer to a mock exam or a school's own test. Read it as core.responses.",
    (STUDENT_KEY, Column("item", "INTEGER", "core.items.item."), _IS_CORRECT, _ANSWER),
)

STUDENTS = Table(
    "core.students",
    "One row per assessment and student, absentees included. A code of unknown meaning stays raw.",
    (ASSESSMENT_ID, STUDENT_ID, ROSTER, *_GROUPS, _LANGUAGE, STUDENT_KEY),
    view=f"""
        SELECT students.* REPLACE ({list(LANGUAGES)}[language + 1] AS language), roster
        FROM storage.students JOIN core.assessments USING (assessment_id)
    """,
)


def _by_area(name: str) -> str:
    return f"unnest([{', '.join(f'{name}_{area.lower()}' for area in AREAS)}]) AS {name}"


RESPONSES = Table(
    "core.responses",
    "One row per item presented to a student, marked with the key that scoring uses.",
    (ASSESSMENT_ID, STUDENT_ID, ITEM_ID, AREA, _IS_CORRECT, _ANSWER),
    view=f"""
        WITH area_sheets AS (
            SELECT assessment_id, student_id, {", ".join(map(_by_area, ("booklet", "low", "middle", "high")))}
            FROM storage.students JOIN storage.sheets USING (student_key)
        ), keyed_items AS (
            SELECT assessment_id, item, item_id, items.area,
                coalesce(scoring_curves.answer_key, items.answer_key) AS answer_key,
                scoring_curves.answer_key <> coalesce(items.answer_key, '') AS is_repaired
            FROM core.items LEFT JOIN marts.scoring_curves USING (assessment_id, item_id)
        ), keyed_places AS (
            SELECT assessment_id, booklet, place - 1 AS shift, item_id, area, answer_key
            FROM storage.places JOIN keyed_items USING (assessment_id, item)
        ), marks AS (
            SELECT assessment_id, student_id, item_id, area, answer_key,
                ((low >> shift) & 1) + 2 * ((middle >> shift) & 1) + 4 * ((high >> shift) & 1) AS mark
            FROM area_sheets JOIN keyed_places USING (assessment_id, booklet)
        )
        SELECT assessment_id, student_id, item_id, area,
            {list(SHEET_OPTIONS)}[mark + 1] AS answer, answer = answer_key AS is_correct
        FROM marks WHERE mark <> {NOT_SHOWN}
        UNION ALL
        SELECT assessment_id, student_id, item_id, area, answer,
            CASE WHEN is_repaired AND answer IS NOT NULL THEN answer = answer_key ELSE is_correct END
        FROM storage.answers
        JOIN storage.students USING (student_key) JOIN keyed_items USING (assessment_id, item)
    """,
)

# RESPONSES reads the repaired keys, so the catalog lists it after them.
