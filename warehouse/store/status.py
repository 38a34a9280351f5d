"""How things stand: what `trilha status`, the report and a run's summary all open with."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from warehouse.database import read_only
from warehouse.store.decisions import ModelLog
from warehouse.store.exclusions import exclusions
from warehouse.store.ledger import Event, Ledger
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace, database_name

STATUS_FILE = "status.json"
MAX_REASONS = 3
DATASETS = """
SELECT dataset, pipeline, files, coalesce(loaded, 0), coalesce(quarantined, 0), checks, run_id
FROM meta.datasets
LEFT JOIN (
    SELECT dataset, count(*) AS files, sum(rows_loaded) AS loaded, sum(rows_quarantined) AS quarantined
    FROM meta.sources GROUP BY dataset
) USING (dataset)
LEFT JOIN (
    SELECT dataset, concat(count(*) FILTER (passed), ' of ', count(*)) AS checks
    FROM meta.checks GROUP BY dataset
) USING (dataset)
ORDER BY pipeline, dataset
"""
QUARANTINED = """
SELECT dataset, sum(rows), list(format('{} ({:,})', reason, rows) ORDER BY rows DESC, reason)
FROM (SELECT dataset, reason, count(*) AS rows FROM meta.quarantine GROUP BY ALL)
GROUP BY dataset ORDER BY dataset
"""


@dataclass(frozen=True)
class Finding:
    """Something that a run has to say. It stands until its pipeline runs again."""

    kind: Literal["failure", "refusal", "warning", "note"]
    """A failure keeps its dataset from publishing. A refusal is of one file, and the rest goes on."""
    text: str
    dataset: str | None = None
    pipeline: str | None = None
    is_private: bool = False
    """It may speak of the review queue, so analysts do not get it."""

    @property
    def fails_the_run(self) -> bool:
        return self.kind in ("failure", "refusal")

    def __str__(self) -> str:
        return self.text if self.fails_the_run or not self.dataset else f"{self.dataset}: {self.text}"


@dataclass(frozen=True)
class Status:
    headline: str
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """These and the failures need a person."""
    notes: list[str] = field(default_factory=list)
    release_id: str | None = None
    datasets: list[Any] = field(default_factory=list)
    """Rows of DATASETS."""
    models: list[Any] = field(default_factory=list)
    """Name, champion and challenger."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)


def standing_findings(ledger: Ledger) -> list[Finding]:
    """The last finished run's, less those about data that a command has taken out since."""
    if not (run := ledger.last("run_finished")):
        return []
    if "findings" in run:
        findings = [Finding(**fields) for fields in run["findings"]]
    else:  # format 1
        findings = [Finding("refusal", text) for text in run["failures"]]
        findings += [
            Finding("warning" if note["is_loud"] else "note", note["text"], note["dataset"], is_private=True)
            for note in run["notes"]
        ]
    since = {
        e["dataset"]: e["kind"] for e in ledger.events("rollback", "drop") if e["event_id"] > run["event_id"]
    }
    return [f for f in findings if f.dataset not in since or (f.fails_the_run and since[f.dataset] != "drop")]


def refused_checks(workspace: Workspace) -> dict[str, list[Output]]:
    """For each dataset, the results of the checks that its new data stands refused by."""
    paths = (workspace.ledger.last("run_finished") or {}).get("refused_outputs", {})
    return {name: [Output(workspace.root / path) for path in paths[name]] for name in paths}


def read_status(
    workspace: Workspace, with_private: bool, is_running: bool | None = None, draft: Path | None = None
) -> Status:
    """`is_running` is None for a copy that will be read later, when that cannot be known.

    `draft` is the folder of the release that is being made, to describe in place of the current one.
    """
    ledger, models = workspace.ledger, ModelLog(workspace.ledger)
    findings = [finding for finding in standing_findings(ledger) if with_private or not finding.is_private]
    started, ended = ledger.last("run_started"), ledger.last("run_finished", "run_stopped")
    stopped = ended["failures"] if ended and ended["kind"] == "run_stopped" else []
    release_id, datasets, quarantined = None, [], []
    if (folder := draft or workspace.current.resolve()).exists():
        release_id = (ledger.last("release") or {})["release_id"] if draft else folder.name
        with read_only(folder / database_name(restricted=False)) as connection:
            datasets, quarantined = (connection.execute(sql).fetchall() for sql in (DATASETS, QUARANTINED))
    failed = {finding.dataset for finding in findings if finding.kind == "failure"}
    warnings = [
        *(
            f"{name} is stale: its tables are still those of run {run}."
            for name, *_, run in datasets
            if name in failed
        ),
        *(_quarantine(*row) for row in quarantined),
        *(str(finding) for finding in findings if finding.kind == "warning"),
        *_waiting(workspace, models, release_id),
    ]
    return Status(
        _headline(started, ended, is_running),
        [*stopped, *(str(finding) for finding in findings if finding.fails_the_run)],
        warnings,
        [str(finding) for finding in findings if finding.kind == "note"],
        release_id,
        [(f"{name} (failed)" if name in failed else name, *rest) for name, *rest in datasets],
        [(name, models.champion(name) or "none", models.challenger(name)) for name in models.names],
    )


def _headline(started: Event | None, ended: Event | None, is_running: bool | None) -> str:
    if not started:
        return "Nothing has run here yet. Put files in the inbox and type `trilha run`."
    outcome = ""
    if ended:
        how = "failed" if ended["failures"] else "succeeded"
        if ended["kind"] == "run_stopped":
            how = "was cancelled" if ended.get("was_cancelled") else "failed before it could publish"
        outcome = f"ended on {_when(ended)} and {how}."
        if ended["run_id"] == started["run_id"]:
            return f"The last run {outcome}"
    state = {
        True: "is still going",
        False: "was interrupted before its end; the release is whole",
        None: "had not ended when this was written: it is still going, or it was interrupted",
    }[is_running]
    return (
        f"The last run began on {_when(started)} and {state}.{f' The one before {outcome}' if ended else ''}"
    )


def _when(event: Event) -> str:
    return f"{event['at'][:10]} at {event['at'][11:16]} UTC"


def _quarantine(dataset: str, rows: int, reasons: list[str]) -> str:
    listed = "; ".join(reasons[:MAX_REASONS] + ["and more"] * (len(reasons) > MAX_REASONS))
    return f"{dataset}: {rows:,} {'row is' if rows == 1 else 'rows are'} in meta.quarantine: {listed}."


def _waiting(workspace: Workspace, models: ModelLog, release_id: str | None) -> Iterator[str]:
    """What the ledger shows to be left for a person, or for the next run."""
    ledger = workspace.ledger
    for name in models.names:
        if version := models.challenger(name):
            yield f"Model {name}/{version} is a challenger, and waits for `trilha models promote`."
    if (alert := ledger.last("alert")) and alert["undelivered"]:
        causes = "; ".join(alert["undelivered"])
        yield f"The alert of {_when(alert)} was not delivered: {causes}. Try `trilha alerts test`."
    for name, exclusion in exclusions(workspace).items():
        if exclusion.stands:
            done = "dropped" if exclusion.is_dropped else "rolled back"
            yield f"{name}: {done}, and kept so until `trilha restore {name}`."
    if (erasure := ledger.last("erasure", "erasures_finished")) and erasure["kind"] == "erasure":
        yield "An erasure is unfinished, so that person is still in the tables. `trilha run` finishes it."
    if (release := ledger.last("release")) and release["release_id"] != release_id:
        yield f"Release {release['release_id']} is made, but not yet current. `trilha run` switches to it."
    if models.ahead_of_aliases():
        yield "MLflow's aliases are behind the decisions in meta.model_decisions. The next run moves them."
