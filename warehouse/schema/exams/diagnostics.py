"""Calibrations, and how items, tests and groups behave."""

from warehouse.schema.exams.core import AREA, ASSESSMENT_ID, ITEM_ID
from warehouse.schema.exams.scores import curve_columns, number
from warehouse.schema.tables import MODEL_VERSION, Column, Table

DIF_GROUPS = ("sex", "race", "school_type")
MASTERY_GROUPS = ("exam_state", "school_type", "school", "class")
# Each level of marts.skill_mastery, and the wider levels that its rows add up to.
MASTERY_LEVELS = {
    "all": (),
    "exam_state": ("all",),
    "school_type": ("all",),
    "exam_state, school_type": ("exam_state", "school_type"),
    "school": ("all",),
    "school, class": ("school",),
}

_SITTING = Column("sitting", "SMALLINT", "0 is the regular sitting. Sittings are never pooled.")
_STUDENTS = Column("students", "BIGINT", "How many students it rests on: a sample, in a large assessment.")

CALIBRATIONS = Table(
    "marts.calibrations",
    "One row per assessment, area and sitting that we calibrated.",
    (
        ASSESSMENT_ID,
        AREA,
        _SITTING,
        Column("model", "VARCHAR", "1PL, 2PL or 3PL."),
        Column(
            "is_shrunken", "BOOLEAN", "Whether the data was too thin for more than a 1PL held by its priors."
        ),
        Column("reason", "VARCHAR", "Why this model, and any that failed its tests."),
        _STUDENTS,
        Column("has_converged", "BOOLEAN", "Whether the fit reached its optimum."),
        Column("steps", "INTEGER", "Quasi-Newton steps on all those students."),
        number("remaining_gain", "The log-likelihood that one more step would add."),
        number("log_likelihood", "Marginal, without the priors."),
        number(
            "held_out_gain", "Log-likelihood an answer over the items' means, on students outside the fit."
        ),
        number("population_mean", "Of theta. 0 unless anchors or INEP's curves set the scale."),
        number("population_sd", "Of theta. 1 unless anchors or INEP's curves set the scale."),
        Column("anchors", "INTEGER", "Items whose curves were held."),
        MODEL_VERSION,
    ),
)

ITEM_STATISTICS = Table(
    "marts.item_statistics",
    "One row per assessment and item. The curves that make the scores are in marts.scoring_curves.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        Column(
            "model",
            "VARCHAR",
            "Where a, b and c come from: our 1PL, 2PL or 3PL, anchor, or INEP.",
            optional=True,
        ),
        *curve_columns("", "by our calibration, on the scale of the scores; without one, as scored"),
        *(number(f"{name}_se", f"The standard error of {name}, if it was estimated.") for name in "abc"),
        _STUDENTS,
        number("share_correct", "Among those presented with it. Blank sheets are left out.", (0, 1)),
        number("item_rest_correlation", "With the share right on the student's other items of the area."),
        Column("is_key_doubtful", "BOOLEAN", "Whether stronger students clearly prefer another answer."),
        Column("suggested_key", "VARCHAR", "That answer, where the options are known.", optional=True),
        number("fit_rmsd", "Root mean square gap between the observed and the scoring curve, beyond chance."),
        Column("is_misfit", "BOOLEAN", "Whether that gap is over 0.1, on at least 100 answers."),
        number("gap_to_scoring_curve", "Root mean square gap between our curve and INEP's."),
        number("anchor_drift", "An anchor's share correct, less what its held curve predicts."),
        Column("has_drifted", "BOOLEAN", "Whether that is over 0.05, beyond chance. It is then refitted."),
        MODEL_VERSION,
    ),
    key=("assessment_id", "item_id"),
)

ITEM_OPTIONS = Table(
    "marts.item_options",
    "One row per item and option that somebody chose, or that is the key.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        Column("option", "VARCHAR", "A dot is a blank, and a star a double mark."),
        Column("is_key", "BOOLEAN", "Whether it is marked right."),
        Column("students", "BIGINT", "How many chose it: of a sample, in a large assessment."),
        number("share", "Of those presented with the item."),
        number("rest_correlation", "Of choosing it with the share right on the other items."),
    ),
)

ITEM_FIT = Table(
    "marts.item_fit_by_ability",
    "One row per item and band of ability that holds at least five students.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        Column("theta", "DOUBLE", "The mean ability in the band."),
        Column("students", "DOUBLE", "The expected number in it, from each student's posterior."),
        Column("observed", "DOUBLE", "Their share of right answers."),
        Column("expected", "DOUBLE", "That share under the scoring curve."),
        MODEL_VERSION,
    ),
)

ITEM_DIF = Table(
    "marts.item_dif",
    "One row per item and group of at least 50, against the largest group at the same ability.",
    (
        ASSESSMENT_ID,
        ITEM_ID,
        AREA,
        Column("grouping", "VARCHAR", f"One of: {', '.join(DIF_GROUPS)}."),
        Column("focal_group", "VARCHAR", "The group compared."),
        Column("reference_group", "VARCHAR", "The group that it is compared with."),
        Column("students", "BIGINT", "Those of the focal group who were presented with the item."),
        Column("delta", "DOUBLE", "Mantel-Haenszel D-DIF. Negative: harder for the focal group."),
        Column("delta_se", "DOUBLE", "Its standard error."),
        Column("ets_class", "VARCHAR", "A is negligible, B moderate and C large."),
        Column("is_flagged", "BOOLEAN", "Whether the class is B or C."),
        MODEL_VERSION,
    ),
)

RELIABILITY = Table(
    "marts.test_reliability",
    "One row per assessment, area and sitting.",
    (
        ASSESSMENT_ID,
        AREA,
        _SITTING,
        _STUDENTS,
        number("reliability", "The share of the variance in ability that the scores capture.", (0, 1)),
        number("cronbach_alpha", "Over the items that every student saw."),
        number("mean_se", "The mean standard error, in points."),
        number("share_unusual", "The share of students whose person fit is below -2."),
        MODEL_VERSION,
    ),
)

PRECISION = Table(
    "marts.error_by_score",
    "One row per assessment, area, sitting and band of 50 points.",
    (
        ASSESSMENT_ID,
        AREA,
        _SITTING,
        Column("score_from", "INTEGER", "The band's lowest score."),
        _STUDENTS,
        Column("mean_se", "DOUBLE", "Their mean standard error, in points."),
        MODEL_VERSION,
    ),
)

SKILL_MASTERY = Table(
    "marts.skill_mastery",
    "One row per assessment, area, sitting, skill and group, over every student. Filter on level.",
    (
        ASSESSMENT_ID,
        AREA,
        _SITTING,
        Column("skill", "VARCHAR", "Empty for the items that name none.", optional=True),
        Column("level", "VARCHAR", f"What the row groups by: {'; '.join(MASTERY_LEVELS)}."),
        *(
            Column(name, "VARCHAR", "As in core.students, if the level has it.", optional=True)
            for name in MASTERY_GROUPS
        ),
        Column("students", "BIGINT", "How many were presented with an item of the skill.", optional=True),
        Column("answers", "BIGINT", "How many answers they gave to its items.", optional=True),
        number("share_correct", "The share of those that are right."),
        Column("is_suppressed", "BOOLEAN", "Whether the figures are hidden, to protect a small group."),
    ),
)
