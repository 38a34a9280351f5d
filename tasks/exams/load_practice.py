"""Loading `inbox/practice/`, and handing each assessment its students' later answers."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.files.account import Tally
from warehouse.sources.files.table import open_table
from warehouse.sources.inbox import InboxFile
from warehouse.sources.school.practice import ANSWER_COLUMNS, known_practice, read_practice
from warehouse.store.manifest import LoadedFile, Source
from warehouse.store.outputs import Output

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


@dataclass(frozen=True)
class PracticeFile(LoadedFile):
    rows_bad: int


@dataclass(frozen=True)
class MatchedPractice:
    digests: dict[str, str]
    """Of each assessment's answers."""
    refusals: list[tuple[str, str] | None]
    """For each file with too many unknown rows, the cause and the next step."""


def by_assessment(matched: Output[MatchedPractice] | None) -> dict[str, PracticeAnswers]:
    digests = matched.result.digests if matched else {}
    return {
        name: PracticeAnswers(name, digest, matched.path / ROWS)
        for name, digest in digests.items()
        if matched
    }


def published_practice(dataset: DatasetRun) -> Output[MatchedPractice] | None:
    outputs = set(dataset.published.outputs if dataset.published else ()) - {s.output for s in dataset.stored}
    return next((output.typed(MatchedPractice) for output in outputs if (output.path / ROWS).exists()), None)


def require_known(dataset: DatasetRun, sources: list[Source[PracticeFile]], matched: MatchedPractice) -> None:
    """A file that was once accepted is not refused because an assessment has since been dropped."""
    accepted = {source.identity for source in dataset.stored}
    for source, refusal in zip(sources, matched.refusals, strict=True):
        if refusal and source.identity not in accepted:
            raise InputError(source.name, *refusal)


@step
def load_practice_file(context: StepContext, file: InboxFile) -> PracticeFile:
    table = open_table(file.path, file.name, file.member, expect=("assessment_id", *ANSWER_COLUMNS))
    rows = read_practice(table)
    account = table.account(rows.num_rows)
    pq.write_table(rows, context.path / ROWS)
    context.quarantine(account.quarantine)
    return PracticeFile(account.bad, rows_read=account.read)


@step
def match_practice(
    context: StepContext, sources: list[Source[PracticeFile]], outputs: dict[str, Output]
) -> MatchedPractice:
    """Answers go by time; those without one come first, in the order of the sources and their lines."""
    assessments = {name: Assessment(output.path) for name, output in outputs.items()}
    known: list[pa.Table] = []
    refusals: list[tuple[str, str] | None] = []
    for source in sources:
        stored = pq.ParquetFile(source.output.path / ROWS).read()
        tally = Tally(source.name, source.loaded.rows_read or 0, source.loaded.rows_bad)
        known.append(known_practice(stored, tally, assessments))
        loaded = known[-1].num_rows + tally.rows_read - stored.num_rows
        context.quarantine(tally.account(loaded, bad_share=1).quarantine, source)
        try:
            tally.account(loaded)
            refusals.append(None)
        except InputError as refusal:
            refusals.append((refusal.cause, refusal.next_step))
    rows = pa.concat_tables(known)
    rows = rows.take(pc.sort_indices(rows["time"].cast(pa.int64()).fill_null(-(2**63))))
    rows = rows.select(["assessment_id", *ANSWER_COLUMNS])
    pq.write_table(rows, context.path / ROWS)
    names = pc.unique(rows["assessment_id"]).to_pylist()
    digests = {name: _digest(rows.filter(pc.equal(rows["assessment_id"], name))) for name in names}
    return MatchedPractice(digests, refusals)


def _digest(rows: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, sink)
    return hashlib.sha256(sink.getvalue()).hexdigest()[:20]
