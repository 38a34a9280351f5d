"""Students' texts only ever accumulate. Each file adds the texts that no earlier file had."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.build import Build, Note, Scope
from tasks.sources import quarantine
from tasks.steps import Work, step
from warehouse.schema.conditions import STUDENT_ROWS, STUDENT_TEXTS, STUDENTS
from warehouse.sources.inbox import DOCUMENTS, STRAY_PREFIXES, InboxFile
from warehouse.sources.texts import WITH_KEYS, open_texts, roster_of, student_batches, written_times
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts, Output, scan


@dataclass(frozen=True)
class Earlier:
    """The texts of the files that came before. The last one's fingerprint stands for them all."""

    fingerprint: str = ""
    files: tuple[Path, ...] = field(default=(), compare=False)


@step(version=1)
def read_student_texts(work: Work, file: InboxFile) -> Facts:
    times, trouble = written_times(open_texts(file))
    table, loaded = open_texts(file), 0
    for batch in student_batches(table, roster_of(file), times):
        work.write(STUDENT_ROWS, work.connection.from_arrow(batch).project(WITH_KEYS))
        loaded += len(batch)
    account = table.account(loaded)
    quarantine(work, account.quarantine)
    return {"rows_read": account.read, "bad_rows": account.bad, "date_trouble": trouble}


def new_texts_by_file(scope: Scope, sources: list[Source]) -> dict[Source, Output]:
    """In order of arrival, so that a new file changes nothing about the earlier ones."""
    arrival: dict[str, int] = {}
    for event in scope.build.workspace.ledger.events("source"):
        arrival.setdefault(event["checksum"], event["event_id"])
        arrival.setdefault(event["output"], event["event_id"])
    ordered = sorted(
        sources, key=lambda s: (arrival.get(s.output.path.name, arrival[s.checksum]), s.identity)
    )
    found: dict[Source, Output] = {}
    earlier, in_inbox = Earlier(), {file.identity for file in scope.files}
    for source in ordered:
        found[source] = new = take_new_texts(scope, source, earlier)
        earlier = Earlier(new.fingerprint, (*earlier.files, *new.files(STUDENT_TEXTS)))
        if source.identity in in_inbox:
            _say_what_was_unread(scope, source)
    return found


@step(version=1)
def take_new_texts(work: Work, source: Source, earlier: Earlier) -> Facts:
    files = source.output.files(STUDENT_ROWS)
    if not files:
        return {"parts": 0}
    unseen = f"ANTI JOIN {scan(earlier.files)} AS earlier USING (text_key)" if earlier.files else ""
    first_lines = f"SELECT min(line) AS line FROM {scan(files)} {unseen} GROUP BY text_key"
    new = np.sort(work.connection.sql(first_lines).fetchnumpy()["line"])
    parts, repeats = 0, []
    for file in files:
        lines = pq.ParquetFile(file).read(["line"])[0].to_numpy()
        is_new = new.searchsorted(lines) < new.searchsorted(lines, "right")
        repeats.append(lines[~is_new])
        if is_new.any():
            work.write(STUDENT_TEXTS, pq.ParquetFile(file).read().filter(is_new))
            parts += 1
    lines = np.concatenate(repeats)
    quarantine(
        work,
        pa.table({"line": lines, "reason": pa.repeat("repeats a text already loaded", len(lines))}),
        source,
    )
    return {"parts": parts}


def warn_of_documents(build: Build) -> None:
    """The inbox passes over them as notes for people. Here they may be what students wrote."""
    names = (file.name.lower() for file in (build.workspace.inbox / "texts/students").rglob("*"))
    if count := sum(
        name.endswith(DOCUMENTS) and not name.startswith((*STRAY_PREFIXES, "readme")) for name in names
    ):
        text = (
            f"{count:,} documents or pictures in inbox/texts/students/ were NOT screened. "
            "Put their texts in a table with the columns student_id and text."
        )
        build.notes.append(Note(STUDENTS, text, is_loud=True))


def _say_what_was_unread(scope: Scope, source: Source) -> None:
    if bad := source.output.facts["bad_rows"]:
        lost = f"{bad:,} rows could not be read, so they were NOT screened. meta.quarantine has their lines."
        scope.say(f"{source.name}: {lost}", loud=True)
    if trouble := source.output.facts["date_trouble"]:
        scope.say(f"{source.name}: {trouble}", loud=True)
