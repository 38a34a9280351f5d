"""The teaching models, and the compact storage behind `teaching_views.py`."""

from warehouse.schema.exams.core import AREA, ASSESSMENT_ID, ITEM_ID, STUDENT_KEY
from warehouse.schema.tables import MODEL_VERSION, Column, Table

# One row of a list is one integer: its item, its reason plus one, success in thousandths, and a flag.
ITEM_BITS, SUCCESS_BITS = 16, 10
BECAUSE_AT, SUCCESS_AT, WIDENED_AT = ITEM_BITS, 2 * ITEM_BITS, 2 * ITEM_BITS + SUCCESS_BITS

SHARE = (0, 1)
_ITEM = Column("item", "INTEGER", "storage.catalogue.item.")
ITEM_ASSESSMENT_ID = Column("item_assessment_id", "VARCHAR", "The assessment that the item belongs to.")
SKILL = Column("skill", "VARCHAR", "The skill tested, within the area.", optional=True)
OVERALL = Column(
    "overall", "FLOAT", "The overall trait, in standard deviations from the mean.", between=(-20, 20)
)
TRAIT_LIST = Column(
    "traits", "FLOAT[]", "In the order of marts.traits, on the same scale as overall.", optional=True
)
BASIS = Column(
    "basis",
    "VARCHAR",
    "Where expected success comes from: the item's nearest respondents, its 3PL curve, or the machine alone.",
    allowed=("neighbours", "curve", "machine"),
)
LOCATION = (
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
        SKILL,
        Column("intercept", "DOUBLE", "The logit for a student at the mean of every trait."),
        Column("loadings", "DOUBLE[]", "The slope on each trait."),
        Column("discrimination", "DOUBLE", "The slope in the steepest direction, ‖W‖.", between=(0, 50)),
        Column("difficulty", "DOUBLE", "How far in that direction success is one half: -intercept / ‖W‖."),
        Column("mean_response", "DOUBLE", "The machine's share of right answers, μ.", between=SHARE),
        Column("relevance_weight", "DOUBLE", "An answer's relevance is this times (is_correct - μ)."),
        Column("respondents", "INTEGER", "In the sample. 0 for an item linked through its 3PL curve."),
        Column("is_coupled", "BOOLEAN", "Whether it is one of the items that shape the population."),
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
        ITEM_ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        SKILL,
        *LOCATION,
        BASIS,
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
    (
        STUDENT_KEY,
        OVERALL,
        TRAIT_LIST,
        Column("picks", "BIGINT[]", "The list's rows, packed.", optional=True),
    ),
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

PROGRESS_COLUMNS = (
    AREA,
    Column("answers", "INTEGER", "Items practised in the area."),
    Column("right_answers", "INTEGER", "How many of them were right at the latest try."),
    Column("exam_ability", "FLOAT", "θ on the area's 3PL scale, from the exam alone.", optional=True),
    Column("ability", "FLOAT", "θ with the practice answers too. The score does not change.", optional=True),
)
STORED_PROGRESS = Table(
    "storage.practice_progress", "One row per student and area practised.", (STUDENT_KEY, *PROGRESS_COLUMNS)
)

EXPOSURE_COUNTS = (
    Column("as_practice", "BIGINT", "How many lists hold it as practice."),
    Column("as_review", "BIGINT", "How many hold it for review."),
)
STORED_EXPOSURE = Table(
    "storage.exposure",
    "One row per shard of students and item in their lists.",
    (ASSESSMENT_ID, _ITEM, *EXPOSURE_COUNTS),
)
