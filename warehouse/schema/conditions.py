"""The tables of texts and their screening. Whatever describes one person is restricted."""

from warehouse.schema.tables import MODEL_VERSION, Column, Table

CORPUS, STUDENTS, ROLE = "labelled-texts", "student-texts", "screener"
NOTICE = "This is screening, not diagnosis."
NO_MODEL, NO_LABEL = "no_model", "(no label)"

_ROSTER = Column("roster", "VARCHAR", "The subfolder of texts/students/, or default.")
_STUDENT = Column("student_id", "VARCHAR", "As in the source.")
_TEXT_ID = Column("text_id", "VARCHAR", "As in the source; text_key where the source has none.")
_TEXT_KEY = Column(
    "text_key", "VARCHAR", "Unique: a digest of the student, the given id, the time and the words."
)
_MODEL_IF_ANY = Column(
    MODEL_VERSION.name, "VARCHAR", f"{MODEL_VERSION.meaning} Empty with no champion.", optional=True
)
_LINE = Column("line", "BIGINT", "In the source file.")
_AUTHORS_ID = Column("student_id", "VARCHAR", "The author, where the source has this column.", optional=True)

LABELLED_TEXTS = Table(
    "core.labelled_texts",
    "One row per distinct text of the labelled corpus. Copies and conflicts are in meta.quarantine.",
    (
        Column("text_id", "VARCHAR", "A digest of the words, whatever their case and punctuation."),
        Column("text", "VARCHAR", "As in the source."),
        Column("label", "VARCHAR", "Given by the corpus's makers. It is not a diagnosis."),
        Column(
            "split",
            "VARCHAR",
            "The text's side, which never changes. An unused text is related to two sides.",
            allowed=("train", "validation", "test", "unused"),
        ),
        Column("family_id", "VARCHAR", "Shared by near duplicates, and by one author's texts."),
        Column("source_ids", "VARCHAR[]", "The files that hold the text; see meta.sources."),
        _AUTHORS_ID,
    ),
    key=("text_id",),
    restricted=True,
)

STUDENT_TEXTS = Table(
    "core.student_texts",
    "One row per text that a student wrote.",
    (
        _ROSTER,
        _STUDENT,
        _TEXT_ID,
        _TEXT_KEY,
        Column("written_at", "TIMESTAMP", "When, if the source says.", optional=True),
        Column("text", "VARCHAR", "As in the source. It may be empty."),
    ),
    key=("text_key",),
    restricted=True,
)

PREDICTIONS = Table(
    "marts.condition_predictions",
    f"One row per student's text, as the champion reads it. {NOTICE}",
    (
        _ROSTER,
        _STUDENT,
        _TEXT_ID,
        _TEXT_KEY,
        Column(
            "predicted_label",
            "VARCHAR",
            f"The likeliest label; empty if the model abstains. {NOTICE}",
            optional=True,
        ),
        Column("probability", "FLOAT", "Of predicted_label, calibrated.", optional=True, between=(0, 1)),
        Column("probabilities", "MAP(VARCHAR, FLOAT)", "Of every label, calibrated.", optional=True),
        Column(
            "risk",
            "FLOAT",
            "The probability of the risk labels; for a long text, its worst passage's if that is higher.",
            optional=True,
            between=(0, 1),
        ),
        Column("needs_review", "BOOLEAN", "Did risk reach the model's threshold, or did the model abstain?"),
        Column(
            "abstain_reason",
            "VARCHAR",
            "Why there is no label: the text has no words, is unlike the corpus, or no model is champion.",
            optional=True,
            allowed=("empty", "unfamiliar", NO_MODEL),
        ),
        Column("word_count", "INTEGER", "Words in the text.", optional=True),
        Column(
            "familiarity",
            "FLOAT",
            "About the share of its letters in words that the model knows.",
            optional=True,
        ),
        _MODEL_IF_ANY,
    ),
    key=("text_key",),
    restricted=True,
)

STUDENT_CONDITIONS = Table(
    "marts.student_conditions",
    f"One row per student who wrote a text. `trilha review list` has the flags that are still open. {NOTICE}",
    (
        _ROSTER,
        _STUDENT,
        Column("predicted_label", "VARCHAR", f"Of the student's riskiest text. {NOTICE}", optional=True),
        Column("risk", "FLOAT", "Of that text.", optional=True),
        Column("needs_review", "BOOLEAN", "Does any of the student's texts need review?"),
        Column("texts", "BIGINT", "How many texts the student wrote."),
        Column("texts_to_review", "BIGINT", "How many of them need review."),
        Column("texts_abstained", "BIGINT", "How many of them have no label."),
        _MODEL_IF_ANY,
    ),
    restricted=True,
    view="""
        SELECT roster, student_id,
            arg_max(predicted_label, (risk, text_key)) AS predicted_label,
            max(risk) AS risk,
            bool_or(needs_review) AS needs_review,
            count(*) AS texts,
            count(*) FILTER (needs_review) AS texts_to_review,
            count(abstain_reason) AS texts_abstained,
            max(model_version) AS model_version
        FROM marts.condition_predictions
        GROUP BY roster, student_id
    """,
)

SUMMARY = Table(
    "marts.condition_summary",
    f"One row per label. It lags, so that two releases do not reveal one person. {NOTICE}",
    (
        Column("label", "VARCHAR", f"Of a student's riskiest text, or {NO_LABEL}."),
        Column("students", "BIGINT", "How many; empty where suppressed.", optional=True),
        Column("is_suppressed", "BOOLEAN", "Is the count hidden, as small or to protect a small one?"),
        _MODEL_IF_ANY,
    ),
    key=("label",),
)

METRICS = Table(
    "marts.condition_metrics",
    f"One row per figure of the champion on the labelled corpus's test texts. {NOTICE}",
    (
        Column("breakdown", "VARCHAR", "What the texts are grouped by: all, label, source or length."),
        Column("part", "VARCHAR", "The label, the source_id or the range of word counts."),
        Column("metric", "VARCHAR", "The figure's name."),
        Column("value", "DOUBLE", "The figure.", between=(0, 1)),
        Column("low", "DOUBLE", "The low end of its 95% interval."),
        Column("high", "DOUBLE", "The high end of its 95% interval."),
        Column("texts", "INTEGER", "Test texts in this part."),
        MODEL_VERSION,
    ),
)

CONFUSION = Table(
    "marts.condition_confusion",
    f"One row per pair of labels: the champion on the labelled corpus's test texts. {NOTICE}",
    (
        Column("label", "VARCHAR", "The corpus's label."),
        Column("predicted_label", "VARCHAR", "The model's likeliest label."),
        Column("texts", "INTEGER", "How many test texts."),
        MODEL_VERSION,
    ),
)

OPEN_FLAGS = Table(
    "meta.open_flags",
    f"One row per flag that was open when texts were last screened. The ledger has the live queue. {NOTICE}",
    (
        _ROSTER,
        _STUDENT,
        _TEXT_KEY,
        _TEXT_ID,
        Column("flag_id", "BIGINT", "Rises in the order that flags were raised."),
        Column("raised_at", "TIMESTAMP", "When, in UTC."),
        Column("risk", "DOUBLE", "By the model that raised the flag; empty if it abstained.", optional=True),
        Column("predicted_label", "VARCHAR", "That model's likeliest label.", optional=True),
        Column("abstain_reason", "VARCHAR", "Why it gave no label.", optional=True),
    ),
    restricted=True,
)

LABELLED_ROWS = Table(
    "loaded.labelled_rows",
    "One row per usable row of a labelled file.",
    (
        _LINE,
        *LABELLED_TEXTS.columns[1:3],
        Column("author", "VARCHAR", "If given.", optional=True),
        _AUTHORS_ID,
    ),
    restricted=True,
    is_published=False,
)
STUDENT_ROWS = Table(
    "loaded.student_rows",
    "One row per usable row of a students' file.",
    (_LINE, *STUDENT_TEXTS.columns),
    restricted=True,
    is_published=False,
)
COUNTED = Table(
    "summary.counted",
    "One row per student, as the summary last counted them.",
    (_ROSTER, _STUDENT, SUMMARY.columns[0]),
    restricted=True,
    is_published=False,
)
