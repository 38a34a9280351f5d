"""The tables of a study."""

from dataclasses import replace

from warehouse.schema.tables import MODEL_VERSION, Column, Table

GRADES = ("poor", "medium", "good", "excellent")
EXEMPTIONS = KIND_HAS_NONE, LIKE_HAVE_NONE, MOST_HAVE_NONE = (
    "its kind has none",
    "like institutions have none",
    "most have none",
)
FOR_SIZE = "_for_size"
"""Ends the name of a column that belongs to the grade for size, beside the paper's."""
GRADED_COLUMNS = (
    "score",
    "grade",
    "rank",
    "grade_stability",
    "held_back_by",
    "next_grade",
    "points_to_next_grade",
)
ADVISED_COLUMNS = ("priority", "level", "typical", "points_lost", "target_alone", "target_together")


def _share(name: str, meaning: str, optional: bool = True) -> Column:
    return Column(name, "DOUBLE", meaning, optional, between=(0, 1))


def _optional(name: str, kind: str, meaning: str, allowed: tuple[str, ...] | None = None) -> Column:
    return Column(name, kind, meaning, optional=True, allowed=allowed)


def _and_for_size(twinned: tuple[str, ...], *columns: Column) -> tuple[Column, ...]:
    """These columns, then a twin of each one named, for the grade for size."""
    judged = "with each output judged against institutions of like size"
    twins = (
        replace(column, name=column.name + FOR_SIZE, meaning=f"As {column.name}, {judged}.", optional=True)
        for column in columns
        if column.name in twinned
    )
    return (*columns, *twins)


STUDY_ID = Column("study_id", "VARCHAR", "The study: its folder's name in inbox/institutions/.")
INSTITUTION_ID = Column(
    "institution_id", "VARCHAR", "As in the study's id column; without one, the row's number from 1."
)
INDICATOR = Column("indicator", "VARCHAR", "A column of the study's table, as study.toml spells it.")
VALUE = _optional("value", "DOUBLE", "The institution's figure; empty where the cell was.")
NAME = _optional("name", "VARCHAR", "What the study's table calls it, if it has a column of names.")
PEER_GROUP = _optional("peer_group", "VARCHAR", "The group that the institution is ranked within.")
KNOWN_GRADE = _optional("known_grade", "VARCHAR", "The grade that the study's table gives it, if any.")
GRADER_VERSION = replace(MODEL_VERSION, optional=True)

INSTITUTIONS = Table(
    "core.institutions",
    "One row per study and institution.",
    (
        STUDY_ID,
        INSTITUTION_ID,
        PEER_GROUP,
        KNOWN_GRADE,
        NAME,
        _optional("inapplicable", "VARCHAR[]", "The outputs that applies_when leaves out of its scores."),
    ),
    key=("study_id", "institution_id"),
)

INDICATORS = Table(
    "core.institution_indicators",
    "One row per study, institution and input, output or size.",
    (STUDY_ID, INSTITUTION_ID, INDICATOR, VALUE),
    key=("study_id", "institution_id", "indicator"),
)

JUDGEMENTS = Table(
    "core.judgements",
    "One row per study, expert and ordered pair of outputs.",
    (
        STUDY_ID,
        Column("expert", "INTEGER", "Counts the study's matrices from 1."),
        _optional("expert_name", "VARCHAR", "From the expert column or the sheet's name."),
        INDICATOR,
        Column("other_indicator", "VARCHAR", "The output that it is compared with."),
        Column("importance", "DOUBLE", "How many times more the first matters.", between=(0.11, 9)),
        Column("expert_consistency_ratio", "DOUBLE", "Of this expert's own matrix.", between=(0, 0.1)),
    ),
    key=("study_id", "expert", "indicator", "other_indicator"),
)

WEIGHTS = Table(
    "marts.indicator_weights",
    "One row per study and output.",
    (
        STUDY_ID,
        INDICATOR,
        _share("weight", "The output's share of the score. A study's weights sum to 1.", optional=False),
        Column("basis", "VARCHAR", "judgements, or equal without any.", allowed=("judgements", "equal")),
        Column(
            "consistency_ratio",
            "DOUBLE",
            "Of the experts' combined matrix, by Saaty's 1980 random index. Empty without judgements.",
            optional=True,
            between=(0, 0.1),
        ),
        _optional("eigenvalue", "DOUBLE", "The combined matrix's largest. Empty without judgements."),
        _optional("weight_low", "DOUBLE", "5th percentile of the weight when judgements shift by a step."),
        _optional("weight_high", "DOUBLE", "95th percentile of the weight when judgements shift by a step."),
        Column("is_lower_better", "BOOLEAN", "Whether less of this output scores higher."),
    ),
    key=("study_id", "indicator"),
)

INSTITUTION_GRADES = Table(
    "marts.institution_grades",
    "One row per study and institution. marts.studies.leading_score says which of its scores to read first.",
    _and_for_size(
        GRADED_COLUMNS,
        STUDY_ID,
        INSTITUTION_ID,
        PEER_GROUP,
        _share("score", "Weighted sum of normalised outputs. Empty if those known weigh under half."),
        _optional("grade", "VARCHAR", "The score, cut at 0.25, 0.5 and 0.75.", GRADES),
        _optional("rank", "INTEGER", "Place by score in its peer group or the study; 1 is the best."),
        KNOWN_GRADE,
        _optional(
            "predicted_grade",
            "VARCHAR",
            "The known grade (else the grade) as predicted from inputs by a network that did not see this "
            "institution. When empty, marts.studies.prediction_status says why.",
        ),
        _share("predicted_probability", "The network's probability of predicted_grade."),
        _optional(
            "versus_inputs",
            "VARCHAR",
            "Whether its grade is above, at or below predicted_grade.",
            ("better", "as predicted", "worse"),
        ),
        _optional("grade_gap", "DOUBLE", "Its grade less the grade expected from its inputs, in grades."),
        _share("grade_stability", "Share of shifted judgements under which the grade stays the same."),
        _optional("score_low", "DOUBLE", "5th percentile of the score under shifted judgements."),
        _optional("score_high", "DOUBLE", "95th percentile of the score under shifted judgements."),
        _optional(
            "held_back_by",
            "VARCHAR",
            "The output on which it loses the most score, of those with no exemption.",
        ),
        _optional("next_grade", "VARCHAR", "The grade above its own."),
        _optional("points_to_next_grade", "DOUBLE", "The score that it lacks for next_grade."),
        _share("efficiency", "Input-oriented DEA against the whole study, constant returns; 1 is efficient."),
        _share("variable_returns_efficiency", "The same with variable returns to scale."),
        _optional("scale_efficiency", "DOUBLE", "efficiency / variable_returns_efficiency."),
        _share("peer_efficiency", "Constant-returns efficiency against its peer group alone."),
        Column("empty_inputs", "INTEGER", "How many of its inputs are empty."),
        Column("empty_outputs", "INTEGER", "How many of its outputs are empty."),
        GRADER_VERSION,
        NAME,
        _optional("size", "DOUBLE", "Its value of marts.studies.size_indicator, if above zero."),
    ),
    key=("study_id", "institution_id"),
)

IMPROVEMENTS = Table(
    "marts.institution_improvements",
    "One row per study, scored institution and output that it has. Targets assume that peers stand still.",
    _and_for_size(
        ADVISED_COLUMNS,
        STUDY_ID,
        INSTITUTION_ID,
        INDICATOR,
        Column(
            "priority", "INTEGER", "1 for the output on which it loses the most score. Exempt ones come last."
        ),
        VALUE,
        _share("level", "The value normalised among its peers; 1 is the best.", optional=False),
        Column("points_lost", "DOUBLE", "Weight times (1 - level). An institution's sum to 1 - score."),
        _optional(
            "target_alone",
            "DOUBLE",
            "The value that reaches the next grade with no other change. Empty at the top grade, or if "
            "it would be beyond within_reach.",
        ),
        _optional(
            "target_together",
            "DOUBLE",
            "Its value in a plan that reaches the next grade by lifting the weakest outputs to one level, "
            "none beyond within_reach. Empty for an exempt output, or if there is no such plan.",
        ),
        _optional("typical", "DOUBLE", "The median of the peers among which its level is taken."),
        _optional(
            "within_reach",
            "DOUBLE",
            "The best value in marts.like_institutions, counting for no more than it would at its own size.",
        ),
        _optional(
            "exemption",
            "VARCHAR",
            "Why it has no target here. Unless most have none, score_for_size leaves the output out too.",
            EXEMPTIONS,
        ),
    ),
    key=("study_id", "institution_id", "indicator"),
)

LIKE_INSTITUTIONS = Table(
    "marts.like_institutions",
    "One row per study, institution and other institution with like inputs. They bound its targets.",
    (
        STUDY_ID,
        INSTITUTION_ID,
        Column("like_id", "VARCHAR", "The other institution."),
        Column("nearness", "INTEGER", "1 for the one most like it."),
    ),
    key=("study_id", "institution_id", "like_id"),
)

PEERS = Table(
    "marts.institution_peers",
    "One row per study, institution and member of the mix that gives its efficiency: whom to learn from.",
    (
        STUDY_ID,
        INSTITUTION_ID,
        Column("peer_id", "VARCHAR", "An efficient institution. One with no slack is its own only peer."),
        Column("weight", "DOUBLE", "DEA's λ: how much of the peer is in the mix.", between=(0, None)),
    ),
    key=("study_id", "institution_id", "peer_id"),
)

SLACKS = Table(
    "marts.institution_slacks",
    "One row per study, institution with an efficiency, and indicator that DEA uses. Slacks are not targets.",
    (
        STUDY_ID,
        INSTITUTION_ID,
        INDICATOR,
        Column("role", "VARCHAR", "An output where less is better is an input.", allowed=("input", "output")),
        Column("value", "DOUBLE", "The figure that DEA used."),
        Column(
            "slack",
            "DOUBLE",
            "How far the peers' mix is below efficiency times this input, or above this output.",
            between=(0, None),
        ),
    ),
    key=("study_id", "institution_id", "indicator"),
)

SELECTION = Table(
    "marts.input_selection",
    "One row per study and input, in the order of elimination on all graded institutions.",
    (
        STUDY_ID,
        INDICATOR,
        Column("step", "INTEGER", "1 for the first input eliminated; the last is the one left standing."),
        Column(
            "is_kept",
            "BOOLEAN",
            "Whether it comes after the break, and so feeds a network that uses selection.",
        ),
        Column("entropy", "DOUBLE", "Neighbourhood entropy, in bits, of this input and all after it."),
        Column("entropy_lost", "DOUBLE", "The bits that go with it."),
        Column("novelty", "DOUBLE", "entropy_lost over what an unrelated input would add: 0 for a copy."),
        Column(
            "mutual_information", "DOUBLE", "Its neighbourhood mutual information with the grade, in bits."
        ),
        Column("folds_kept", "INTEGER", "How many of the five folds' own selections kept it."),
        Column("delta", "DOUBLE", "The neighbourhood's radius, in percentile ranks."),
    ),
    key=("study_id", "indicator"),
)

STUDIES = Table(
    "marts.studies",
    "One row per study. Accuracies are cross-validated, of the network last trained, passed or not.",
    (
        STUDY_ID,
        Column("institutions", "INTEGER", "How many it has."),
        Column("normalisation", "VARCHAR", "rank or min-max."),
        Column("experts", "INTEGER", "How many matrices of judgements; with 0 the weights are equal."),
        Column("empty_cells", "INTEGER", "Among its inputs and outputs."),
        Column("learnt_grade", "VARCHAR", "What the network predicts: known_grade or grade."),
        Column("grade_order", "VARCHAR[]", "The values of the learnt grade, worst first."),
        _optional("accuracy", "DOUBLE", "Of the network that is offered to the registry."),
        _optional("majority_accuracy", "DOUBLE", "Of always giving the commonest grade."),
        _optional("linear_accuracy", "DOUBLE", "Of multinomial logistic regression on the same inputs."),
        _optional("unselected_accuracy", "DOUBLE", "Of the same network on every input."),
        Column("prediction_status", "VARCHAR", "ok, or why predicted_grade is empty."),
        GRADER_VERSION,
        _optional("selected_accuracy", "DOUBLE", "Of the same network on the selected inputs."),
        _optional("uses_selection", "BOOLEAN", "False if selection cost accuracy, so every input is used."),
        _optional("size_indicator", "VARCHAR", "The column that stands for size, named or found."),
        _optional("outputs_for_size", "VARCHAR[]", "Those that grow with size. The others are left alone."),
        _optional("size_correlation", "DOUBLE", "Spearman's, of score with size."),
        _optional("size_correlation_for_size", "DOUBLE", "Spearman's, of score_for_size with size."),
        _optional(
            "leading_score",
            "VARCHAR",
            "The one that reports put first: score_for_size, where score mostly follows size.",
            ("score", "score_for_size"),
        ),
    ),
    key=("study_id",),
)
