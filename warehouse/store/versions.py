"""Which version of each of a dataset's files counts, and whether one may replace another."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.errors import InputError
from warehouse.store.erasure import erased_lines
from warehouse.store.manifest import Source

MAX_SHRINK = 0.05
FORMATS = (".gz", ".zip", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Versions:
    kept: list[Source]
    replaced: list[tuple[Source, Source]]
    """Each published version that goes, with the one that takes its place."""
    outdated: list[Source]
    """Restored versions that stay out, since their file has a later one."""


def choose_versions(
    published: Sequence[Source],
    returning: Sequence[Source],
    present: Sequence[Source],
) -> Versions:
    """A file in the inbox always counts. One that has left it counts until a later one takes its name."""
    here, old = {source.identity for source in present}, {source.identity for source in published}
    absent = [source for source in published if source.identity not in here]
    returning = [*{s.identity: s for s in returning if s.identity not in here | old}.values()]
    outdated = [
        source
        for source in returning
        if any(source.name == other.name for other in present)
        or any(
            _stem(other) == _stem(source) and other.since > source.since
            for other in (*present, *absent, *returning)
        )
    ]
    returning = [source for source in returning if source not in outdated]
    incoming = {_stem(source): source for source in (*returning, *present) if source.identity not in old}
    return Versions(
        kept=[*present, *returning, *(source for source in absent if _stem(source) not in incoming)],
        replaced=[(source, incoming[_stem(source)]) for source in absent if _stem(source) in incoming],
        outdated=outdated,
    )


def students_in(source: Source) -> pa.Array:
    files = [file for file in source.output.parquet_files if "student_id" in pq.read_schema(file).names]
    columns = [pq.ParquetFile(file).read(["student_id"])[0].cast(pa.string()) for file in files]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string()).unique()


def require_no_loss(old: Source, new: Source, had: pa.Array, has: pa.Array) -> None:
    """`had` and `has` are the ids of who is in each version."""
    accept = "if they are meant to go, type `trilha run --accept-shrink`."
    had = had.drop_null()
    # A version without ids, such as a corpus that lost that column, can be judged only by its length.
    gone = len(had) - pc.is_in(had, has).true_count if len(has.drop_null()) else 0
    if gone > MAX_SHRINK * len(had):
        raise InputError(
            new.name,
            f"it lacks {gone:,} of the {len(had):,} ids in the version that it replaces.",
            f"Give another group's file another name, or copy a cut one again. Or, {accept}",
        )
    before, after = (
        (source.loaded.rows_read or 0) - len(erased_lines(source.output)) for source in (old, new)
    )
    if after < before * (1 - MAX_SHRINK):
        raise InputError(
            new.name,
            f"it has {after:,} rows, and the version that it replaces had {before:,}. It may be cut short.",
            f"Copy the whole file again or, {accept}",
        )


def _stem(source: Source) -> str:
    """A file saved again in another format is still the same file."""
    path = PurePosixPath(source.name.lower())
    while path.suffix in FORMATS:
        path = path.with_suffix("")
    return str(path)
