"""From the inbox to the store, so that no file is lost or counted twice."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from tasks.build import Scope, explain
from tasks.steps import Job, Step, Work
from warehouse.errors import InputError
from warehouse.schema.meta import QUARANTINED
from warehouse.sources.inbox import InboxFile
from warehouse.store.erasure import keep_out_erased
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output

LARGEST_SHRINK = 0.05
FORMATS = (".gz", ".zip", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl")


def load_sources(
    scope: Scope,
    reader: Step,
    *arguments: Any,
    accumulate: bool = False,
    roster: Callable[[list[Source]], str] | None = None,
) -> list[Source]:
    """The dataset's sources tonight: those stored, with the inbox's new files and versions.

    `reader(work, file, *arguments)` loads one file; for a table it returns `rows_read` among its facts.
    A new version replaces the old, or with `accumulate` joins it; then files stand alone, and a bad one
    fails the run without holding back the others. `roster` says whose students these are, where the
    rows have no `roster` or `assessment_id` column to say so.
    """
    files = _distinct(scope.files, scope.sources)
    stored = {source.identity: source for source in (*scope.sources, *scope.readmitted)}

    def read(files: list[InboxFile]) -> dict[str, Output]:
        arrivals = [file for file in files if file.identity not in stored]
        for file in arrivals:
            file.require_settled()
        try:
            outputs = reader.map(scope, [(file, *arguments) for file in files])
        finally:
            _discard_if_changed(scope, arrivals, reader, arguments)
        return dict(zip((file.identity for file in files), outputs, strict=True))

    loaded = _read_the_good(scope, files, read) if accumulate else read(files)
    _record(scope, loaded)
    present = [
        Source(f.name, f.checksum, f.identity, loaded[f.identity]) for f in files if f.identity in loaded
    ]
    absent = [source for source in stored.values() if source.identity not in loaded]
    if not accumulate:
        newer = [
            s for s in (*present, *scope.readmitted) if s.identity not in {o.identity for o in scope.sources}
        ]
        absent = [old for old in absent if not _is_replaced(scope, old, newer)]
    scope.sources = sorted([*present, *absent], key=lambda source: source.identity)
    scope.used += [source.output for source in absent]
    keep_out_erased(
        scope.build.workspace, scope.dataset, roster(scope.sources) if roster else None, scope.sources
    )
    return scope.sources


def quarantine(work: Work, rows: pa.Table, source: Source | None = None) -> None:
    """List rows (`line`, `reason`) of a source, or of the file that this step is loading, as set aside."""
    if rows.num_rows:
        source_id = source.source_id if source else work.fingerprint
        work.write(QUARANTINED, rows.append_column("source_id", pa.repeat(source_id, rows.num_rows)))


def _distinct(files: Sequence[InboxFile], known: Sequence[Source]) -> list[InboxFile]:
    """One file for each content: of copies, the one under the name that it was loaded by."""
    names = {(source.identity, source.name) for source in known}
    chosen: dict[str, InboxFile] = {}
    for file in sorted(files, key=lambda file: ((file.identity, file.name) not in names, len(file.name))):
        chosen.setdefault(file.identity, file)
    return list(chosen.values())


def _read_the_good(
    scope: Scope, files: list[InboxFile], read: Callable[[list[InboxFile]], dict[str, Output]]
) -> dict[str, Output]:
    """All side by side or, if that fails, one at a time. What was read the first time is in the store."""
    with suppress(InputError, OSError):
        return read(files)
    loaded: dict[str, Output] = {}
    for file in files:
        try:
            loaded |= read([file])
        except (InputError, OSError) as error:
            refusal = explain(error, file.name, scope.private)
            where = refusal.where if refusal.where.startswith(file.name) else file.name
            cause = f"{refusal.cause}\nNothing in this file was loaded. The other files do not wait for it."
            scope.build.refuse(InputError(where, cause, refusal.next_step))
    return loaded


def _record(scope: Scope, loaded: dict[str, Output]) -> None:
    """Note each name of each file in the ledger, copies and refused versions too: `forget` lists them."""
    ledger = scope.build.workspace.ledger
    known = {(event["name"], event["output"]) for event in ledger.events("source")}
    ledger.extend(
        "source",
        [
            {"dataset": scope.dataset, "name": file.name, "checksum": file.checksum, "output": output}
            for file in scope.files
            if file.identity in loaded and (file.name, output := loaded[file.identity].path.name) not in known
        ],
    )


def _discard_if_changed(scope: Scope, files: list[InboxFile], reader: Step, arguments: Sequence[Any]) -> None:
    """Rows read from a file that changed meanwhile must not stay under its earlier checksum."""
    changed = [file for file in files if file.has_changed]
    for file in changed:
        shutil.rmtree(Job(reader, scope, (file, *arguments)).target, ignore_errors=True)
    for file in changed:
        file.require_settled()


def _is_replaced(scope: Scope, old: Source, newer: list[Source]) -> bool:
    new = next((s for s in reversed(newer) if _stem(s.name) == _stem(old.name)), old)
    if new.identity == old.identity:
        return False
    had, has = (source.output.facts.get("rows_read", 0) for source in (old, new))
    if has < had * (1 - LARGEST_SHRINK) and not scope.build.accept_shrink:
        raise InputError(
            new.name,
            f"it has {has:,} rows, and the version that it replaces had {had:,}. It may have been cut short.",
            "Copy the whole file again or, if those rows are meant to go, type `trilha run --accept-shrink`.",
        )
    return True


def _stem(name: str) -> str:
    """A file saved again in another format is still the same file."""
    path = PurePosixPath(name.lower())
    while path.suffix in FORMATS:
        path = path.with_suffix("")
    return str(path)
