"""The tables of texts and their screening. Whatever describes one person is restricted."""

from warehouse.schema.tables import MODEL_VERSION, Column, Table

CORPUS, STUDENTS = "labelled-texts", "student-texts"
ROLE, CONCERN_ROLE = "screener", "concerns"
NOTICE = "This is screening, not diagnosis."
NO_MODEL, NO_LABEL = "no_model", "(no label)"
IMMINENT, CLEAR, POSSIBLE, UNREAD = 1, 2, 3, 4
BY_PHRASE, BY_CONCERN_MODEL, BY_CONDITION_MODEL, BY_NO_READER = SCREENERS = (
    "phrase",
    "concern model",
    "condition model",
    "unread",
)
BY_FOLLOW_UP, BY_COUNSELLOR = "follow-up", "counsellor"
CONFIRMED, *_ = OUTCOMES = ("confirmed", "false-alarm", "already-known")

_ROSTER = Column("roster", "VARCHAR", "The subfolder of texts/students/, or default.")
_STUDENT = Column("student_id", "VARCHAR", "As in the source.")
_TEXT_ID = Column("text_id", "VARCHAR", "As in the source; text_key where the source has none.")
_TEXT_KEY = Column(
    "text_key", "VARCHAR", "Unique: a digest of the student, the given id, the time and the words."
)
_MODEL_IF_ANY = Column(
    MODEL_VERSION.name,
    "VARCHAR",
    "The condition model that made this row, if there is one; see meta.models.",
    optional=True,
)
_CONCERN = Column(
    "concern",
    "VARCHAR",
    "Suicide, self-harm, abuse, bullying or violence, in lower case: the writer's or a friend's.",
    optional=True,
)
_PASSAGE = Column("passage", "VARCHAR", "The sentence that raised the concern.", optional=True)
_PRIORITY = Column(
    "priority",
    "TINYINT",
    "1 is imminent danger, 2 a clear concern, 3 a possible one, and 4 a text that nothing could read.",
    optional=True,
    between=(IMMINENT, UNREAD),
)
_CONCERN_SCORE = Column(
    "concern_score",
    "FLOAT",
    "The concern model's, for the worst passage; empty if it could not read the text. It is not calibrated.",
    optional=True,
    between=(0, 1),
)
_FLAGGED_BY = Column(
    "flagged_by", "VARCHAR", f"One of: {', '.join((*SCREENERS, BY_FOLLOW_UP, BY_COUNSELLOR))}.", optional=True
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
    f"One row per student's text, as the champions and the phrase list read it. {NOTICE}",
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
        Column("needs_review", "BOOLEAN", "Did a phrase or a model flag it, or could nothing read it?"),
        _CONCERN,
        _PASSAGE,
        _PRIORITY,
        Column("flagged_by", "VARCHAR", "What gave the priority.", optional=True, allowed=SCREENERS),
        _CONCERN_SCORE,
        Column("concern_model_version", "VARCHAR", "The concern model, if one was used.", optional=True),
        Column(
            "abstain_reason",
            "VARCHAR",
            "Why there is no label: no words, words or writing unlike the corpus's, or no champion.",
            optional=True,
            allowed=("empty", "unfamiliar", "other_writing", NO_MODEL),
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
        Column("concern", "VARCHAR", "Of the student's most urgent text that has one.", optional=True),
        Column("priority", "TINYINT", "Of the student's most urgent text; 1 comes first.", optional=True),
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
            arg_min(concern, (priority, text_key)) AS concern,
            min(priority) AS priority,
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
        Column(
            "breakdown", "VARCHAR", "What the texts are grouped by: all, label, source, length or language."
        ),
        Column("part", "VARCHAR", "The label, the source_id, the range of word counts or the language."),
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
        _PRIORITY,
        _CONCERN,
        _PASSAGE,
        _FLAGGED_BY,
    ),
    restricted=True,
)

REVIEWS = Table(
    "marts.reviews",
    "One row per flag that had been closed when texts were last screened.",
    (
        _ROSTER,
        _STUDENT,
        _TEXT_KEY,
        _TEXT_ID,
        Column("flag_id", "BIGINT", "A flag that is opened again gets a new one."),
        _PRIORITY,
        _CONCERN,
        _FLAGGED_BY,
        Column("raised_at", "TIMESTAMP", "When, in UTC."),
        Column("closed_at", "TIMESTAMP", "When, in UTC."),
        Column("closed_by", "VARCHAR", "A counsellor's login, or the name given on the command line."),
        Column("outcome", "VARCHAR", "Empty where none was given.", optional=True, allowed=OUTCOMES),
        Column("note", "VARCHAR", "The reviewer's.", optional=True),
    ),
    restricted=True,
)

REVIEW_SUMMARY = Table(
    "marts.review_summary",
    "One row per concern, and one for flags with none. Each text counts once, by its last review.",
    (
        _CONCERN,
        Column("reviews", "BIGINT", "How many."),
        Column("share_confirmed", "DOUBLE", "Of those with an outcome.", optional=True),
        Column("share_false_alarms", "DOUBLE", "Likewise. The rest were already known.", optional=True),
        Column("median_hours", "DOUBLE", "From the flag to its review."),
        Column("longest_hours", "DOUBLE", "Likewise."),
    ),
    restricted=True,
    view="""
        WITH last_reviews AS (
            SELECT *, epoch(closed_at - raised_at) / 3600 AS hours FROM marts.reviews
            QUALIFY flag_id = max(flag_id) OVER (PARTITION BY text_key)
        )
        SELECT concern, count(*) AS reviews,
            avg((outcome = 'confirmed')::INTEGER) AS share_confirmed,
            avg((outcome = 'false-alarm')::INTEGER) AS share_false_alarms,
            median(hours) AS median_hours, max(hours) AS longest_hours
        FROM last_reviews GROUP BY concern
    """,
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
    (
        _LINE,
        *STUDENT_TEXTS.columns,
        Column("other_keys", "VARCHAR[]", "Its text_key, were its date read another way.", optional=True),
    ),
    restricted=True,
    is_published=False,
)
READINGS = Table(
    "screened.readings",
    "One row per student's text, as the concern model reads it.",
    (
        _ROSTER,
        _STUDENT,
        _TEXT_KEY,
        _CONCERN,
        _PASSAGE,
        _CONCERN_SCORE,
        Column("is_imminent", "BOOLEAN", "Does a passage tell of imminent danger?"),
        Column("is_calm", "BOOLEAN", "Is it unlike nearly all of the corpus's risk texts?"),
    ),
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
