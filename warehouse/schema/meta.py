"""Lineage and audit trail: the `meta` schema."""

from warehouse.schema.tables import Column, Table

CHECK_RESULTS = "results.json"  # Beside a step's rows of meta.checks: all that Great Expectations found.

DATASET = Column("dataset", "VARCHAR", "The dataset, as `trilha status` names it.")
RUN_ID = Column("run_id", "VARCHAR", "The run; see meta.runs.")
CHECKSUM = Column("checksum", "VARCHAR", "SHA-256 of the file's bytes; for a zip's member, of the zip's.")
SOURCE_ID = Column("source_id", "VARCHAR", "One version of one file, whatever it is called.")
SOURCE = Column("source", "VARCHAR", "The file's latest name in the inbox.")
LINE = Column("line", "BIGINT", "The row's line in the file.", between=(1, None))
REASON = Column("reason", "VARCHAR", "Why the row was set aside.")
VERSION = Column("model_version", "VARCHAR", "Registered name and version, as in the published tables.")

RUNS = Table(
    "meta.runs",
    "One row per run, up to the one that made this release.",
    (
        Column("run_id", "VARCHAR", "The run's start in UTC, and a random suffix."),
        Column("started_at", "TIMESTAMP", "When the run began, in UTC."),
        Column("finished_at", "TIMESTAMP", "When its datasets were done, in UTC.", optional=True),
        Column("status", "VARCHAR", "succeeded, failed (some dataset did) or interrupted."),
        Column("failures", "VARCHAR[]", "The message of each failure."),
        Column("settings", "VARCHAR", "Every setting in force, as JSON."),
        Column("program_version", "VARCHAR", "The version of Trilha."),
    ),
)
DATASETS = Table(
    "meta.datasets",
    "One row per dataset in this release.",
    (DATASET, Column("pipeline", "VARCHAR", "exams, conditions or institutions."), RUN_ID),
)
SOURCES = Table(
    "meta.sources",
    "One row per dataset and file behind this release. Rows read = loaded + quarantined.",
    (
        DATASET,
        SOURCE,
        SOURCE_ID,
        CHECKSUM,
        Column("rows_read", "BIGINT", "Rows that are not empty, nor of an erased person.", optional=True),
        Column("rows_loaded", "BIGINT", "Rows that reached the tables.", optional=True),
        Column("rows_quarantined", "BIGINT", "Rows listed in meta.quarantine.", optional=True),
    ),
)
QUARANTINED = Table("storage.quarantine", "Behind meta.quarantine.", (SOURCE_ID, LINE, REASON))
QUARANTINE = Table(
    "meta.quarantine",
    "One row per row of a file that was set aside. Its content stays in the file.",
    (DATASET, SOURCE, LINE, REASON),
    view="SELECT * FROM storage.quarantine JOIN meta.sources USING (source_id)",
)
CHECKS = Table(
    "meta.checks",
    "One row per expectation on the published data, and on the data that the last run refused.",
    (
        DATASET,
        Column("suite", "VARCHAR", "The table, or the subject of a domain suite."),
        Column("check", "VARCHAR", "What must hold."),
        Column("expectation", "VARCHAR", "The Great Expectations type."),
        Column("passed", "BOOLEAN", "Whether it held."),
        Column("unexpected_rows", "BIGINT", "Rows that broke a failed check.", optional=True),
    ),
)
MODELS = Table(
    "meta.models",
    "One row per registered model version: from any published row to its run, settings and inputs.",
    (
        VERSION,
        DATASET,
        RUN_ID,
        Column("mlflow_run_id", "VARCHAR", "Its training run in MLflow."),
        Column("passed", "BOOLEAN", "Whether it passed every gate."),
        Column("parameters", "VARCHAR", "Its parameters, as JSON."),
        Column("metrics", "VARCHAR", "Its held-out metrics, as JSON."),
        Column("gates", "VARCHAR", "Each gate with its value and bound, as JSON."),
        Column("input_checksums", "VARCHAR", "Each input file's SHA-256, as JSON."),
    ),
)
MODEL_DECISIONS = Table(
    "meta.model_decisions",
    "One row per decision on a model. It only grows.",
    (
        Column("decided_at", "TIMESTAMP", "When, in UTC."),
        Column("model", "VARCHAR", "The registered name."),
        VERSION,
        DATASET,
        Column("decision", "VARCHAR", "promoted, challenger, rejected, rolled_back or withdrawn."),
        Column("reason", "VARCHAR", "Why."),
        Column("decided_by", "VARCHAR", "The account that gave the command, `gates` or `mlflow`."),
        Column("live_version", "VARCHAR", "The model's champion from then on.", optional=True),
    ),
)
