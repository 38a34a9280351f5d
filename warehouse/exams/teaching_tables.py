"""Students' traits, the explanation of each, and what they should practise."""

from warehouse.exams.core_tables import AREA, ASSESSMENT_ID, ITEM_ID, STUDENT_ID, STUDENT_KEY
from warehouse.tables import MODEL_VERSION, Column, Table

# One row of a list is one integer: its item, its reason plus one, success in thousandths, and a flag.
ITEM_BITS, SUCCESS_BITS = 16, 10
BECAUSE_AT, SUCCESS_AT, WIDENED_AT = ITEM_BITS, 2 * ITEM_BITS, 2 * ITEM_BITS + SUCCESS_BITS

SHARE = (0, 1)
_ITEM = Column("item", "INTEGER", "storage.catalogue.item.")
_ITEM_ASSESSMENT_ID = Column("item_assessment_id", "VARCHAR", "The assessment that the item belongs to.")
_SKILL = Column("skill", "VARCHAR", "The skill tested, within the area.", optional=True)
_OVERALL = Column(
    "overall", "FLOAT", "The overall trait, in standard deviations from the mean.", between=(-20, 20)
)
_TRAITS = Column(
    "traits", "FLOAT[]", "In the order of marts.traits, on the same scale as overall.", optional=True
)
_RELEVANCE = Column(
    "relevance", "DOUBLE", "How much of the overall trait comes from here. Negative lowers it."
)
_BASIS = Column(
    "basis",
    "VARCHAR",
    "Where expected success comes from: the item's nearest respondents, its 3PL curve, or the machine alone.",
    allowed=("neighbours", "curve", "machine"),
)
_LOCATION = (
    Column("year", "SMALLINT", "The ENEM year whose regular sitting printed the item.", optional=True),
    Column("colour", "VARCHAR", "The colour of a booklet of that sitting.", optional=True),
    Column("place", "SMALLINT", "The item's rank within its area in that booklet, from 1.", optional=True),
)
_P_VALUE = "The share of simulated data sets that are as far from the machine as the real one, in "

MODELS = Table(
    "marts.teaching_models",
    "One row per assessment: the model behind its traits and lists. Losses are per held-out answer.",
    (
        ASSESSMENT_ID,
        MODEL_VERSION,
        Column(
            "kind",
            "VARCHAR",
            "shrunken 1PL where the data cannot bear a machine.",
            allowed=("boltzmann", "shrunken 1PL"),
        ),
        Column("traits", "INTEGER", "How many traits it has."),
        Column("students_fitted", "INTEGER", "How many students it was fitted on."),
        Column("students_held_out", "INTEGER", "How many others it was judged on."),
        Column("log_loss", "DOUBLE", "The machine's, predicting each answer from the others.", optional=True),
        Column("neighbours_log_loss", "DOUBLE", "That of nearest neighbours alone.", optional=True),
        Column("item_mean_log_loss", "DOUBLE", "That of each item's share of right answers.", optional=True),
        Column("items_p_value", "DOUBLE", _P_VALUE + "items' shares correct by total.", optional=True),
        Column("item_pairs_p_value", "DOUBLE", _P_VALUE + "the covariances between items.", optional=True),
        Column("overall_p_value", "DOUBLE", _P_VALUE + "the overall trait's quantiles.", optional=True),
        Column("target_success", "DOUBLE", "The success rate that practice items aim at."),
    ),
)

SELECTION = Table(
    "marts.trait_selection",
    "One row per assessment and number of traits tried.",
    (
        ASSESSMENT_ID,
        Column("traits", "INTEGER", "The number of traits."),
        Column("log_likelihood", "DOUBLE", "Of the students fitted on, with missing answers summed out."),
        Column("parameters", "INTEGER", "Free parameters, less those that only rotate the traits."),
        Column("bic", "DOUBLE", "The Bayesian information criterion. Lower is better."),
        Column("has_converged", "BOOLEAN", "Whether the fit settled."),
        Column("is_chosen", "BOOLEAN", "Whether this is the model that serves."),
        MODEL_VERSION,
    ),
)

TRAITS = Table(
    "marts.traits",
    "One row per assessment and trait.",
    (
        ASSESSMENT_ID,
        Column("position", "INTEGER", "Its place, from 1, in every list of traits."),
        Column("trait", "VARCHAR", "The areas that it follows, or 'other N' if it is apart from them all."),
        Column("correlations", "DOUBLE[]", "With each trait in turn, free of measurement error."),
        Column("p_value", "DOUBLE", _P_VALUE + "this trait's quantiles.", optional=True),
        MODEL_VERSION,
    ),
)

MACHINE_ITEMS = Table(
    "marts.machine_items",
    "One row per assessment and item that the machine knows: logit P(right) = intercept + loadings · traits.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        _SKILL,
        Column("intercept", "DOUBLE", "The logit for a student at the mean of every trait."),
        Column("loadings", "DOUBLE[]", "The slope on each trait."),
        Column("discrimination", "DOUBLE", "The slope in the steepest direction, ‖W‖.", between=(0, 50)),
        Column("difficulty", "DOUBLE", "How far in that direction success is one half: -intercept / ‖W‖."),
        Column("mean_response", "DOUBLE", "The machine's share of right answers, μ.", between=SHARE),
        Column("relevance_weight", "DOUBLE", "An answer's relevance is this times (is_correct - μ)."),
        Column("respondents", "INTEGER", "In the sample. 0 for an item linked through its 3PL curve."),
        Column("repaired_key", "VARCHAR", "The key used, where the audit changed it.", optional=True),
        MODEL_VERSION,
    ),
)

CALIBRATION = Table(
    "marts.recommendation_calibration",
    "One row per assessment and tenth of expected success: neighbours' rates against held-out answers.",
    (
        ASSESSMENT_ID,
        Column("bin", "INTEGER", "Expected success is from bin / 10 up to (bin + 1) / 10."),
        Column("expected", "DOUBLE", "Its mean."),
        Column("observed", "DOUBLE", "The share of those answers that were right."),
        Column("answers", "INTEGER", "How many there were."),
        MODEL_VERSION,
    ),
)

CATALOGUE = Table(
    "storage.catalogue",
    "One row per assessment and item that its lists can name: its own items, and the bank's.",
    (
        ASSESSMENT_ID,
        Column("item", "INTEGER", "The item's index in the assessment's catalogue."),
        _ITEM_ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        _SKILL,
        *_LOCATION,
        _BASIS,
        Column(
            "miss_relevance", "DOUBLE", "The relevance of a wrong answer, for an own item.", optional=True
        ),
        Column("is_candidate", "BOOLEAN", "Whether it may be set as practice."),
        MODEL_VERSION,
    ),
)

LESSONS = Table(
    "storage.lessons",
    "One row per student with an answer. Read it as marts.student_traits and marts.student_recommendations.",
    (STUDENT_KEY, _OVERALL, _TRAITS, Column("picks", "BIGINT[]", "The list's rows, packed.", optional=True)),
)

SHEETS_ASIDE = Table(
    "storage.sheets_aside",
    "One row per student and area left out of the traits: a blank sheet, or one of the wrong colour.",
    (STUDENT_KEY, AREA),
)

LATER_ANSWERS = Table(
    "storage.later_answers",
    "One row per student and item practised: the latest answer.",
    (STUDENT_KEY, _ITEM, Column("is_correct", "BOOLEAN", "Whether it was right.")),
)

_PROGRESS = (
    AREA,
    Column("answers", "INTEGER", "Items practised in the area."),
    Column("right_answers", "INTEGER", "How many of them were right at the latest try."),
    Column("exam_ability", "FLOAT", "θ on the area's 3PL scale, from the exam alone.", optional=True),
    Column("ability", "FLOAT", "θ with the practice answers too. The score does not change.", optional=True),
)
STORED_PROGRESS = Table(
    "storage.practice_progress", "One row per student and area practised.", (STUDENT_KEY, *_PROGRESS)
)

_COUNTS = (
    Column("as_practice", "BIGINT", "How many lists hold it as practice."),
    Column("as_review", "BIGINT", "How many hold it for review."),
)
STORED_EXPOSURE = Table(
    "storage.exposure",
    "One row per shard of students and item in their lists.",
    (ASSESSMENT_ID, _ITEM, *_COUNTS),
)

STUDENT_TRAITS = Table(
    "marts.student_traits",
    "One row per student with an answer. Later answers to the assessment's own items count.",
    (ASSESSMENT_ID, STUDENT_ID, _OVERALL, _TRAITS, MODEL_VERSION),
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
        _ITEM_ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        _SKILL,
        Column("expected_success", "DOUBLE", "The chance that a student of this ability gets it right."),
        Column("because_item_id", "VARCHAR", "The miss behind the row. Empty if the area had none."),
        Column("relevance", "DOUBLE", "That miss's relevance to the overall trait."),
        *_LOCATION,
        _BASIS,
        Column(
            "is_widened", "BOOLEAN", "Whether the difficulty window had to be widened to take the item in."
        ),
        MODEL_VERSION,
    ),
    view=f"""
        SELECT picks.assessment_id, student_id, rank, expected_success, is_widened,
            if(picks.item = because, 'review', 'practice') AS kind, listed.* EXCLUDE (assessment_id),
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
        _SKILL,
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
                count(*) AS answers, count(*) FILTER (NOT is_correct) AS misses, sum(relevance) AS relevance
            FROM marts.student_relevance GROUP BY ALL
        """,
    )


EXPLANATIONS = Table(
    "marts.student_explanations",
    "One row per student: overall = relevance + bias_share. Filter by student.",
    (
        ASSESSMENT_ID,
        STUDENT_ID,
        _OVERALL,
        Column("relevance", "DOUBLE", "The total of the student's answers in marts.student_relevance."),
        Column("bias_share", "DOUBLE", "The rest: near 0, plus what is inferred about items not presented."),
        MODEL_VERSION,
    ),
    view="""
        SELECT *, overall - relevance AS bias_share
        FROM marts.student_traits JOIN (
            SELECT assessment_id, student_id, sum(relevance) AS relevance
            FROM marts.student_relevance GROUP BY ALL
        ) USING (assessment_id, student_id)
    """,
)

PROGRESS = Table(
    "marts.practice_progress",
    "One row per student and area in which they have practised.",
    (ASSESSMENT_ID, STUDENT_ID, *_PROGRESS, MODEL_VERSION),
    view="""
        SELECT * FROM storage.practice_progress
        JOIN storage.students USING (student_key) JOIN marts.teaching_models USING (assessment_id)
    """,
)

EXPOSURE = Table(
    "marts.item_exposure",
    "One row per assessment and item that its students' lists hold: how often it is recommended.",
    (ASSESSMENT_ID, _ITEM_ASSESSMENT_ID, ITEM_ID, AREA, _SKILL, *_COUNTS, MODEL_VERSION),
    view="""
        SELECT * FROM storage.catalogue JOIN (
            SELECT assessment_id, item,
                sum(as_practice)::BIGINT AS as_practice, sum(as_review)::BIGINT AS as_review
            FROM storage.exposure GROUP BY ALL
        ) USING (assessment_id, item)
    """,
)

TABLES = (
    *(MODELS, SELECTION, TRAITS, MACHINE_ITEMS, CALIBRATION),
    *(CATALOGUE, LESSONS, SHEETS_ASIDE, LATER_ANSWERS, STORED_PROGRESS, STORED_EXPOSURE),
    *(STUDENT_TRAITS, RECOMMENDATIONS, RELEVANCE, _totals("area", AREA), _totals("skill", AREA, _SKILL)),
    *(EXPLANATIONS, PROGRESS, EXPOSURE),
)
