"""Students who appear more than once in a year's files."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from warehouse.errors import InputError
from warehouse.responses.sample_hash import draws, scramble
from warehouse.schema.exams.sheets import AREAS, GROUPS, sheet_columns
from warehouse.sources.enem.layout import DISAGREEMENT
from warehouse.sources.enem.loaded import LoadedShard

_PARTS = (*(f"{area} answers" for area in AREAS), *(f"{area} scores" for area in AREAS), "language", *GROUPS)
_NOT_GIVEN = 0


def set_aside_repeats(shards: Sequence[LoadedShard]) -> None:
    """Keep the first of equal rows, in the order of the shards' files and then of lines.

    A file that contradicts itself loses all of that student's rows. Two files that do so are refused.
    """
    every = np.concatenate([shard.numbers("draw") for shard in shards])
    every.sort()
    repeated = every[1:][every[1:] == every[:-1]]
    del every
    if not len(repeated):
        return

    rows = [_among(shard.numbers("draw"), repeated) for shard in shards]
    found = list(zip(shards, rows, strict=True))
    shard_of = np.repeat(np.arange(len(shards), dtype=np.int32), [len(some) for some in rows])
    file_of = np.unique([shard.first_row for shard in shards], return_inverse=True)[1].astype(np.int32)[
        shard_of
    ]
    lines = np.concatenate([shard.numbers("line")[some] for shard, some in found])
    # The ids themselves decide, since two of them can share a draw.
    ids = pa.concat_arrays([shard.read("student_id").take(some).combine_chunks() for shard, some in found])
    student = ids.dictionary_encode().indices.to_numpy()
    order = np.lexsort((lines, file_of, student))
    first = order[np.flatnonzero(np.diff(student[order], prepend=-1))][student]

    differs = np.zeros(len(student), bool)
    for part in _PARTS:
        mark = np.concatenate([_marks(shard, some, part) for shard, some in found])
        unlike = (mark != mark[first]) & (mark != _NOT_GIVEN)
        if not part.endswith("answers"):
            unlike &= mark[first] != _NOT_GIVEN
        if len(across := np.flatnonzero(unlike & (file_of != file_of[first]))):
            other = across[np.lexsort((lines[across], file_of[across]))[0]]
            disputed = len(np.unique(student[across]))
            raise InputError(
                f"{shards[shard_of[first[other]]].file.name} and {shards[shard_of[other]].file.name}",
                f"they disagree about the {part.replace('_', ' ')} of {disputed:,} of the students that "
                f"they share, first on lines {lines[first[other]]:,} and {lines[other]:,}.",
                DISAGREEMENT,
            )
        differs |= unlike

    is_contradicted = np.isin(student, student[differs])
    is_repeat = first != np.arange(len(first))
    for at, (shard, some) in enumerate(found):
        ours = shard_of == at
        shard.set_aside(some[is_contradicted[ours]], "the student has two rows that disagree", expected=False)
        shard.set_aside(
            some[(file_of != file_of[first])[ours]], "another file has the same row", expected=True
        )
        shard.set_aside(some[is_repeat[ours]], "repeats an earlier row", expected=True)


def _among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return np.flatnonzero(ascending.take(np.searchsorted(ascending, values), mode="clip") == values)


def _marks(shard: LoadedShard, rows: np.ndarray, part: str) -> np.ndarray:
    """A hash of one part of each row that compares across files, or _NOT_GIVEN where the file lacks it."""
    books, area = shard.file.codebooks, part.split()[0]

    def decoded(name: str) -> np.ndarray:
        return draws(pa.array([*map(str, books[name]), ""]))[shard.numbers(name)[rows]]

    if len(rows) and part == "language":
        return (shard.numbers("language")[rows] + 1).astype(np.uint64)
    if len(rows) and part in books:
        return decoded(part) | 1
    if not len(rows) or area not in shard.file.areas:
        return np.full(len(rows), _NOT_GIVEN, np.uint64)
    score, *words = sheet_columns(area)
    if part.endswith("scores"):
        return np.nan_to_num(np.rint(shard.numbers(score)[rows] * 10) + 1).astype(np.uint64)
    mark = decoded(f"booklet_{area}")
    for name in words:
        mark = scramble(mark ^ shard.numbers(name)[rows].astype(np.uint64))
    return mark | 1
