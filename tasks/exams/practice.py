"""Loading `inbox/practice/`, and handing each assessment its students' later answers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tasks.build import Build, Scope
from tasks.sources import load_sources, quarantine
from tasks.steps import Work, step
from tasks.validate import validate
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.files.account import Tally
from warehouse.sources.files.table import open_table
from warehouse.sources.inbox import InboxFile
from warehouse.sources.school.practice import ANSWER_COLUMNS, known_practice, read_practice
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts, Output

DATASET = "practice"
ROWS = "rows.parquet"


@dataclass(frozen=True)
class PracticeAnswers:
    """One assessment's later answers. As a step's input, it changes only when those rows do."""

    assessment_id: str
    digest: str
    path: Path = field(compare=False)

    def read(self) -> pa.Table:
        """student_id, item_assessment_id, item_id, answer and correct, oldest first."""
        rows = pq.ParquetFile(self.path).read()
        return rows.filter(pc.equal(rows["assessment_id"], self.assessment_id)).select(ANSWER_COLUMNS)


def load_practice(build: Build, assessments: Mapping[str, Output]) -> dict[str, PracticeAnswers]:
    """The practice answers of each assessment that has some: the last good ones, if tonight's are refused."""
    for scope in build.open(DATASET, {DATASET: build.inbox("practice")}):
        with scope.attempt():
            _load(scope, assessments)
    state = build.states().get(DATASET)
    return {
        name: PracticeAnswers(name, digest, output.path / ROWS)
        for output in (state.outputs if state else ())
        for name, digest in output.facts.get("digests", {}).items()
    }


def _load(scope: Scope, assessments: Mapping[str, Output]) -> None:
    sources = sorted(load_sources(scope, read_practice_file), key=lambda source: source.name)
    matched = match_practice(scope, sources, dict(assessments))
    # A file that was once accepted is not refused because an assessment has since been dropped.
    accepted = {source.identity for source in scope.before.sources} if scope.before else set()
    for source, refusal in zip(sources, matched.facts["refusals"], strict=True):
        if refusal and source.identity not in accepted:
            raise InputError(source.name, *refusal)
    validate(scope, [*(source.output for source in sources), matched])


@step(version=1)
def read_practice_file(work: Work, file: InboxFile) -> Facts:
    table = open_table(file.path, file.name, file.member, expect=("assessment_id", *ANSWER_COLUMNS))
    rows = read_practice(table)
    account = table.account(rows.num_rows)
    pq.write_table(rows, work.path / ROWS)
    quarantine(work, account.quarantine)
    return {"rows_read": account.read, "rows_bad": account.bad}


@step(version=1)
def match_practice(work: Work, sources: list[Source], outputs: dict[str, Output]) -> Facts:
    """Answers go by time; those without one come first, in the order of the sources and their lines."""
    assessments = {name: Assessment(output.path) for name, output in outputs.items()}
    known: list[pa.Table] = []
    refusals: list[tuple[str, str] | None] = []
    for source in sources:
        stored, facts = pq.ParquetFile(source.output.path / ROWS).read(), source.output.facts
        tally = Tally(source.name, facts["rows_read"], facts["rows_bad"])
        known.append(known_practice(stored, tally, assessments))
        loaded = known[-1].num_rows + tally.rows_read - stored.num_rows
        quarantine(work, tally.account(loaded, bad_share=1).quarantine, source)
        try:
            tally.account(loaded)
            refusals.append(None)
        except InputError as refusal:
            refusals.append((refusal.cause, refusal.next_step))
    rows = pa.concat_tables(known)
    rows = rows.take(pc.sort_indices(rows["time"].cast(pa.int64()).fill_null(-(2**63))))
    rows = rows.select(["assessment_id", *ANSWER_COLUMNS])
    pq.write_table(rows, work.path / ROWS)
    names = pc.unique(rows["assessment_id"]).to_pylist()
    digests = {name: _digest(rows.filter(pc.equal(rows["assessment_id"], name))) for name in names}
    return {"digests": digests, "refusals": refusals}


def _digest(rows: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, sink)
    return hashlib.sha256(sink.getvalue()).hexdigest()[:20]
