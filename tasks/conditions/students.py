"""Students' texts only ever accumulate. Each file adds the texts that no earlier file had."""

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.step import step
from warehouse.schema.conditions import STUDENT_ROWS, STUDENT_TEXTS, STUDENTS
from warehouse.sources.inbox import DOCUMENTS, STRAY_PREFIXES, InboxFile
from warehouse.sources.texts import WITH_KEYS, open_texts, roster_of, student_batches, written_times
from warehouse.store.manifest import LoadedFile, Source
from warehouse.store.outputs import Output, scan
from warehouse.store.retention import all_keys, keep_out_expired
from warehouse.store.status import Finding


@dataclass(frozen=True)
class Earlier:
    """The texts of the files that came before. The last one's fingerprint stands for them all."""

    fingerprint: str = ""
    files: tuple[Path, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class TextsFile(LoadedFile):
    bad_rows: int
    date_trouble: str | None
    usable_rows: int | None = None


@step
def load_texts_file(context: StepContext, file: InboxFile) -> TextsFile:
    times, trouble = written_times(open_texts(file))
    table, loaded = open_texts(file), 0
    for batch in student_batches(table, roster_of(file), times):
        context.write(STUDENT_ROWS, context.connection.from_arrow(batch).project(WITH_KEYS))
        loaded += len(batch)
    account = table.account(loaded)
    context.quarantine(account.quarantine)
    return TextsFile(account.bad, trouble, loaded, rows_read=account.read)


def new_texts_by_file(dataset: DatasetRun, sources: list[Source[TextsFile]]) -> dict[Source, Output]:
    """In order of arrival, so that a new file changes nothing about the earlier ones."""
    ordered = sorted(sources, key=lambda source: source.since)
    found: dict[Source, Output] = {}
    earlier, in_inbox = Earlier(), {file.identity for file in dataset.files}
    keep_out_expired(dataset.run.workspace.private_ledger, dataset.loaded)
    for source in ordered:
        found[source] = new = take_new_texts(dataset, source, earlier)
        earlier = Earlier(new.fingerprint, (*earlier.files, *new.files(STUDENT_TEXTS)))
        if source.identity in in_inbox:
            _say_what_was_unread(dataset, source)
    for file in dataset.files:
        if (roster := roster_of(file)) != roster_of(
            replace(file, folder=str(PurePosixPath(file.name).parent))
        ):
            dataset.say(
                f"{file.name} was loaded before, from another folder. Its texts stay in roster {roster}."
            )
    return found


@step
def take_new_texts(context: StepContext, source: Source, earlier: Earlier) -> None:
    files = source.output.files(STUDENT_ROWS)
    if not files:
        return
    unseen = ""
    if earlier.files:
        keys = f"SELECT line, unnest({all_keys(files[0])}) AS text_key FROM {scan(files)}"
        unseen = f"ANTI JOIN (FROM ({keys}) SEMI JOIN {scan(earlier.files)} USING (text_key)) USING (line)"
    first_lines = f"SELECT min(line) AS line FROM {scan(files)} {unseen} GROUP BY text_key"
    new = np.sort(context.connection.sql(first_lines).fetchnumpy()["line"])
    repeats = []
    for file in files:
        lines = pq.ParquetFile(file).read(["line"])[0].to_numpy()
        is_new = new.searchsorted(lines) < new.searchsorted(lines, "right")
        repeats.append(lines[~is_new])
        if is_new.any():
            context.write(STUDENT_TEXTS, pq.ParquetFile(file).read().filter(is_new))
    lines = np.concatenate(repeats)
    reasons = pa.repeat("repeats a text already loaded", len(lines))
    context.quarantine(pa.table({"line": lines, "reason": reasons}), source)


def warn_of_documents(run: Run) -> None:
    """The inbox passes over them as notes for people. Here they may be what students wrote."""
    names = (file.name.lower() for file in (run.workspace.inbox / "texts/students").rglob("*"))
    if count := sum(
        name.endswith(DOCUMENTS) and not name.startswith((*STRAY_PREFIXES, "readme")) for name in names
    ):
        text = (
            f"{count:,} documents or pictures in inbox/texts/students/ were NOT screened. "
            "Put their texts in a table with the columns student_id and text."
        )
        run.findings[Finding("warning", text, STUDENTS, run.pipeline)] = None


def _say_what_was_unread(dataset: DatasetRun, source: Source[TextsFile]) -> None:
    if bad := source.loaded.bad_rows:
        lost = f"{bad:,} rows could not be read, so they were NOT screened. meta.quarantine has their lines."
        dataset.say(f"{source.name}: {lost}", loud=True)
    held = sum(pq.read_metadata(file).num_rows for file in source.output.files(STUDENT_ROWS))
    if erased := source.loaded.usable_rows and source.loaded.usable_rows - held:
        told = f"{erased:,} of its rows are kept out, by `trilha forget` or as texts erased by age."
        dataset.say(f"{source.name}: {told}")
    if trouble := source.loaded.date_trouble:
        dataset.say(f"{source.name}: {trouble}", loud=True)
