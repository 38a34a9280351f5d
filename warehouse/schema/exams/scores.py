"""Scores, and the audit of official ones."""

from warehouse.schema.exams.core import AREA, ASSESSMENT_ID, ITEM_ID, ROSTER, STUDENT_ID, STUDENT_KEY
from warehouse.schema.tables import MODEL_VERSION, Column, Table

# What stands behind a curve, best first. A score has the standing of the worst item presented.
STANDINGS = ("audited", "unaudited", "calibrated", "shrunken", "withheld")
STATUSES = (*STANDINGS, "reproduced", "blank", "wrong colour")
VERDICTS = ("reproduced", "repaired", "partly reproduced", "not reproduced", "calibrated", "not audited")
CHANGES = ("key", "left out", "curve of another item", "curve not in the file", "own curve restored")


def number(name: str, meaning: str, between: tuple[float | None, float | None] | None = None) -> Column:
    return Column(name, "DOUBLE", meaning, optional=True, between=between)


def curve_columns(prefix: str, whose: str) -> tuple[Column, ...]:
    names = {"a": "Discrimination (D = 1)", "b": "Difficulty", "c": "Guessing rate"}
    return tuple(number(prefix + letter, f"{name} {whose}.") for letter, name in names.items())


_AREA_INDEX = Column("area_index", "SMALLINT", "The area's index in its assessment.")
_SCALE = Column("scale", "VARCHAR", "enem, or the test that set the scale. Scores compare only within one.")
_TAKEN_ON = Column("taken_on", "DATE", "When the test was sat, if its folder says.", optional=True)
_SCORE = number(
    "score", "The posterior mean of ability, in points. Empty where it would be wrong: see status."
)
_SCORE_SE = number("score_se", "The posterior standard deviation, in points.")
_BOOKLET_CODE = Column("booklet_code", "INTEGER", "CO_PROVA.")
_LANGUAGE = Column("language", "VARCHAR", "The booklet's foreign language, if it has one.", optional=True)

STORED_SCORES = Table(
    "storage.scores",
    "One row per student and area sat, in small integers. Read it as marts.student_scores.",
    (
        STUDENT_KEY,
        _AREA_INDEX,
        Column("status", "TINYINT", "An index into the statuses of marts.student_scores."),
        Column("tenths", "INTEGER", "The score, or the official one where ours is withheld.", optional=True),
        Column("official_gap", "INTEGER", "The official score less that, in tenths.", optional=True),
        Column("se_tenths", "SMALLINT", "The score's standard error.", optional=True),
        Column("fit_tenths", "SMALLINT", "Person fit.", optional=True),
    ),
)

SCALES = Table(
    "marts.score_scales",
    "One row per scored assessment and area: score = slope * theta + intercept.",
    (
        ASSESSMENT_ID,
        AREA,
        _AREA_INDEX,
        _SCALE,
        Column("slope", "DOUBLE", "Points for a unit of theta."),
        Column("intercept", "DOUBLE", "The score at a theta of zero."),
        _TAKEN_ON,
        MODEL_VERSION,
    ),
)

STUDENT_SCORES = Table(
    "marts.student_scores",
    "One row per student and area sat.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        AREA,
        _SCORE,
        _SCORE_SE,
        number("official_score", "INEP's NU_NOTA."),
        Column(
            "status",
            "VARCHAR",
            "reproduced: within 0.1 of the official score. audited, unaudited: from INEP's curves, checked "
            "or not against official scores. calibrated: from our own fit. shrunken: from a 1PL on thin "
            "data. blank: nothing was marked. withheld, wrong colour: no score, since it would be wrong.",
        ),
        number("theta", "The score on the scale of the item parameters."),
        number("person_fit", "lz. Below -2, the pattern of answers is unusual for the score."),
        _SCALE,
        MODEL_VERSION,
    ),
    view=f"""
        SELECT assessment_id, student_id, area, scale, model_version,
            {list(STATUSES)}[scores.status + 1] AS status,
            CASE WHEN scores.status <> {STATUSES.index("withheld")} THEN tenths / 10 END AS score,
            se_tenths / 10 AS score_se,
            (tenths + official_gap) / 10 AS official_score,
            CASE WHEN se_tenths IS NOT NULL THEN round((tenths / 10 - intercept) / slope, 3) END AS theta,
            fit_tenths / 10 AS person_fit
        FROM storage.scores
        JOIN storage.students USING (student_key)
        JOIN marts.score_scales USING (assessment_id, area_index)
    """,
)

PROGRESS = Table(
    "marts.student_progress",
    "One row per pupil, area and mock exam or own test with a score, in the order sat.",
    (
        ROSTER,
        STUDENT_ID,
        AREA,
        Column("sequence", "BIGINT", "1 for the pupil's first test in the area: by date, then by name."),
        ASSESSMENT_ID,
        _TAKEN_ON,
        _SCALE,
        _SCORE,
        _SCORE_SE,
        Column("previous_assessment_id", "VARCHAR", "The last test on the same scale.", optional=True),
        number("change", "Points gained since that test. Tests on different scales are never subtracted."),
        number("change_se", "The standard error of the change."),
        MODEL_VERSION,
    ),
    view="""
        WITH tests AS (
            SELECT roster, taken_on, scores.*
            FROM marts.student_scores AS scores
            JOIN marts.score_scales USING (assessment_id, area)
            JOIN core.assessments USING (assessment_id)
            WHERE kind <> 'enem' AND score_se IS NOT NULL
        )
        SELECT *,
            row_number() OVER in_area AS sequence,
            lag(assessment_id) OVER same_scale AS previous_assessment_id,
            round(score - lag(score) OVER same_scale, 1) AS change,
            round(sqrt(score_se ** 2 + lag(score_se) OVER same_scale ** 2), 1) AS change_se
        FROM tests
        WINDOW in_area AS (PARTITION BY roster, student_id, area ORDER BY taken_on, assessment_id),
            same_scale AS (PARTITION BY roster, student_id, area, scale ORDER BY taken_on, assessment_id)
    """,
)

REFUSED_SHEETS = Table(
    "marts.refused_sheets",
    "One row per mock-exam sheet that fits another booklet far better than the one named for it.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        AREA,
        Column("named_booklet", "VARCHAR", "The colour and code that the school gave."),
        Column("likely_booklet", "VARCHAR", "The colour and code that the answers fit."),
        Column("log_odds", "DOUBLE", "The natural log of how much likelier the answers are under that one."),
    ),
)

SCORING_CURVES = Table(
    "marts.scoring_curves",
    "One row per assessment and item: the curve and key that make scores, after any repair.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        *curve_columns("", "used in scoring. Empty for an item that is left out"),
        Column("answer_key", "VARCHAR", "The key used in scoring.", optional=True),
        Column("standing", "VARCHAR", "As the status of marts.student_scores.", allowed=STANDINGS),
        Column("is_trusted", "BOOLEAN", "Whether study plans may rely on this curve."),
        _SCALE,
        Column(
            "model_version", "VARCHAR", "The registered model. Empty for an item file alone.", optional=True
        ),
    ),
)

_AUDIT = (
    Column("verdict", "VARCHAR", f"One of: {', '.join(VERDICTS)}.", allowed=VERDICTS),
    Column("sheets", "BIGINT", "Sheets with an official score, blank ones apart."),
    number("share_reproduced", "The share of all those that we score within 0.1, after any repair.", (0, 1)),
    Column("withheld", "BIGINT", "Sheets that get no score from us."),
    number("share_as_published", "The share that the item file's curves reproduce, in the audit's sample."),
    number("error_as_published", "Their mean absolute error there, in points."),
)

SCORE_AUDIT = Table(
    "marts.score_audit",
    "One row per ENEM year and area: how our scores compare with the official ones.",
    (
        ASSESSMENT_ID,
        AREA,
        *_AUDIT,
        Column("repairs", "BIGINT", "Its rows in marts.score_repairs."),
        MODEL_VERSION,
    ),
)

BOOKLET_AUDIT = Table(
    "marts.booklet_audit",
    "One row per ENEM booklet that was sat, and language.",
    (ASSESSMENT_ID, AREA, _BOOKLET_CODE, _LANGUAGE, *_AUDIT, MODEL_VERSION),
)

SCORE_REPAIRS = Table(
    "marts.score_repairs",
    "One row per change to an ENEM item file that the official scores call for.",
    (
        ASSESSMENT_ID,
        AREA,
        ITEM_ID,
        Column("booklet_code", "INTEGER", "Set when the change holds in one booklet only.", optional=True),
        _LANGUAGE,
        Column("change", "VARCHAR", f"One of: {', '.join(CHANGES)}.", allowed=CHANGES),
        Column("curve_of_item_id", "VARCHAR", "The item that the curve was published for.", optional=True),
        *curve_columns("", "after the change"),
        Column("published_key", "VARCHAR", "The key in the item file.", optional=True),
        Column("answer_key", "VARCHAR", "The key after the change.", optional=True),
        Column("is_inferred", "BOOLEAN", "Always true: it comes from the data. INEP has not confirmed it."),
        Column("held_out_students", "BIGINT", "Students outside the fit on whom it was tried."),
        number("held_out_share", "The share of them reproduced."),
        MODEL_VERSION,
    ),
)
