"""Stream a file of ENEM's student rows into shards of packed sheets. No item file is needed for that.

A shard has `student_id`, `draw`, `row` and `line`; `language`; a code for each group; and for each area,
codes for the booklet and the key, the official score and three planes. CODEBOOKS explains the codes.
"""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.responses import packing
from warehouse.responses.assessment import SHARD_STUDENTS
from warehouse.responses.sample_hash import draws
from warehouse.responses.saving import write_shard
from warehouse.schema.exams.core import PLANES
from warehouse.schema.exams.sheets import AREAS, sheet_columns
from warehouse.sources.enem import layout
from warehouse.sources.enem.groups import group_columns, label
from warehouse.sources.enem.loaded import CODEBOOKS
from warehouse.sources.files import cells
from warehouse.sources.files.account import Account
from warehouse.sources.files.table import LINE, InputTable
from warehouse.store.workspace import write_json

ABSENT, PRESENT, ELIMINATED, UNREADABLE = range(4)
MAX_CODES = 250_000
HIGHEST_SCORE = 1200
_SHEET_FAULTS = {
    packing.EMPTY: "is empty for a candidate who was present",
    packing.BAD_LENGTH: "does not hold 45 answers",
    packing.BAD_CHARACTER: "holds a mark that is not A to E, . or *",
    packing.SHIFTED: "is shifted: its nines do not fill one language's five places",
}


class Codebook:
    """Numbers the distinct values of a column across batches. Each distinct text is parsed once a batch."""

    def __init__(self, table: InputTable, column: str | None, parse: Callable[[str], Hashable]) -> None:
        self.table, self.column, self.parse = table, column, parse
        self.codes: dict[Hashable, int] = {}

    def encode(self, batch: pa.RecordBatch) -> np.ndarray:
        """(rows,) int32, -1 where there is no value."""
        if self.column is None:
            return np.full(len(batch), -1, np.int32)
        coded = batch[self.column].dictionary_encode(null_encoding="encode")
        values = (text and self.parse(text) for text in coded.dictionary.to_pylist())
        codes = [-1 if value is None else self.codes.setdefault(value, len(self.codes)) for value in values]
        if len(self.codes) > MAX_CODES:
            cause = f"{self.table.titles[self.column]} has more than {MAX_CODES:,} different values."
            raise InputError(self.table.name, cause, "Check that the header fits the columns.")
        return np.array(codes, np.int32)[coded.indices.to_numpy()]


@dataclass(frozen=True)
class AreaColumns:
    area: str
    presence: str
    answers: str
    score: str | None
    booklet: Codebook
    key: Codebook

    @classmethod
    def find(cls, table: InputTable, area: str) -> "AreaColumns":
        names = partial(layout.of_area, area=area)
        return cls(
            area,
            table.require(*names(layout.PRESENCE)),
            table.require(*names(layout.ANSWERS)),
            table.find(*names(layout.SCORE)),
            Codebook(table, table.require(*names(layout.BOOKLET)), _booklet_code),
            Codebook(table, table.find(*names(layout.KEY)), str.upper),
        )


class MicrodataLoader:
    """`file_years` gives all the years that the file is loaded under, should another one turn up."""

    def __init__(self, table: InputTable, year: int, file_years: Callable[[], list[int]]) -> None:
        self.table, self.year, self.file_years = table, year, file_years
        self.student = table.require(*layout.STUDENT)
        self.year_column, self.language = table.find("NU_ANO"), table.find("TP_LINGUA")
        # An extract may keep only some areas. One that has a booklet and no answers has lost a column.
        self.areas = [
            AreaColumns.find(table, area)
            for area in AREAS
            if layout.has_answers(table, area) or table.find(*layout.of_area(layout.BOOKLET, area))
        ]
        self.groups = {
            name: Codebook(table, column, partial(label, labels=labels))
            for name, (column, labels) in group_columns(table, year).items()
        }
        wanted = [
            self.student,
            self.year_column,
            self.language,
            *(book.column for book in self.groups.values()),
        ]
        for each in self.areas:
            wanted += [each.presence, each.answers, each.score, each.booklet.column, each.key.column]
        self.columns = [name for name in wanted if name]
        self.of_other_years = self.absent_with_score = 0

    def load(self, folder: Path) -> tuple[Account, dict[str, Any]]:
        """The account of this year's rows, and facts about them."""
        loaded = 0
        # One shard is sorted and written while the next is read, and no more wait than that.
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for number, shard in enumerate(self._shards()):
                writing.result()
                writing = writer.submit(_write, shard, loaded, folder / f"sheets-{number:04}.parquet")
                loaded += len(shard)
            writing.result()
        whole = self.table.account(loaded + self.of_other_years)
        if not loaded:
            raise InputError(
                self.table.name, "it has a header and no students.", "Copy the whole file again."
            )
        books = {name: list(book.codes) for name, book in self.groups.items()}
        for each in self.areas:
            books |= {
                f"booklet_{each.area}": list(each.booklet.codes),
                f"key_{each.area}": list(each.key.codes),
            }
        write_json(folder / CODEBOOKS, books)
        account = replace(whole, read=whole.read - self.of_other_years, loaded=loaded)
        return account, {
            "rows_loaded": loaded,
            "bad_rows": whole.bad,
            "columns": len(self.columns),
            "absent_with_score": self.absent_with_score,
        }

    def _shards(self) -> Iterator[pa.Table]:
        waiting: list[pa.RecordBatch] = []
        for batch in self.table.batches(self.columns):
            waiting.append(self._packed(self._of_this_year(batch)))
            if sum(map(len, waiting)) >= SHARD_STUDENTS:
                yield pa.Table.from_batches(waiting)
                waiting = []
        if any(map(len, waiting)):
            yield pa.Table.from_batches(waiting)

    def _of_this_year(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.year_column is None or pc.equal(batch[self.year_column], str(self.year)).true_count == len(
            batch
        ):
            return batch
        years = cells.integers(batch[self.year_column])
        is_ours = pc.equal(years, self.year).fill_null(False)
        if is_ours.false_count:
            is_known = pc.is_in(years, pa.array(self.file_years(), pa.int64()))
            reason = "NU_ANO is empty or names a stray year (each year may need its own file)"
            self.table.keep(batch, is_known, reason)
            self.of_other_years += is_known.true_count - is_ours.true_count
        return batch.filter(is_ours)

    def _packed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        lines, is_good = batch[LINE].to_numpy(), np.ones(len(batch), bool)

        def reject(is_bad: np.ndarray, column: str | None, fault: str) -> None:
            if is_bad.any():
                self.table.reject(lines[is_bad], f"{self.table.titles[column or self.student]} {fault}")
                is_good[is_bad] = False

        ids = cells.ids(batch[self.student])
        reject(
            ids.is_null().to_numpy(zero_copy_only=False),
            self.student,
            "is empty, or was rounded by a spreadsheet",
        )
        language = (
            _small_numbers(batch[self.language], 2) if self.language else np.full(len(batch), -1, np.int8)
        )
        reject(language == 2, self.language, "is not 0 or 1")
        columns = {"student_id": ids, "line": lines.astype(np.int32)}
        columns |= {name: book.encode(batch) for name, book in self.groups.items()}
        for each in self.areas:
            columns |= self._area(batch, each, language, reject)
        for area in sorted(set(AREAS) - {each.area for each in self.areas}):
            nothing = [np.full(len(batch), np.nan), *np.zeros((3, len(batch)), np.int64)]
            columns |= dict(zip(sheet_columns(area), nothing, strict=True))
        packed = pa.record_batch({**columns, "language": language})
        return packed if is_good.all() else packed.filter(is_good)

    def _area(
        self, batch: pa.RecordBatch, names: AreaColumns, language: np.ndarray, reject: Callable[..., None]
    ) -> dict[str, Any]:
        """One area's columns. Where `language` is not known, it is filled in from the answers."""
        presence = _small_numbers(batch[names.presence], UNREADABLE)
        reject(presence == UNREADABLE, names.presence, "is not 0, 1 or 2")
        sat = presence == PRESENT

        words, faults, shown = packing.pack(batch[names.answers], has_languages=names.area == "LC")
        reject(
            (presence < 0) & (faults == packing.FINE) & words.any(axis=0),
            names.presence,
            "is empty beside answers",
        )
        for fault in np.unique(faults[sat & (faults != packing.FINE)]):
            reject(sat & (faults == fault), names.answers, _SHEET_FAULTS[fault])
        if names.area == "LC":
            reject(
                sat & (shown >= 0) & (language == 1 - shown),
                names.answers,
                "answers the language that TP_LINGUA does not name",
            )
            np.copyto(language, shown, where=language < 0)

        booklet = names.booklet.encode(batch)
        reject(sat & (booklet < 0), names.booklet.column, "is empty for a candidate who was present")
        official = np.full(len(batch), np.nan)
        if names.score:
            official = cells.numbers(self.table, batch, names.score).to_numpy(zero_copy_only=False)
            is_odd = sat & ~((official >= 0) & (official <= HIGHEST_SCORE))
            is_odd[is_odd] = ~cells.missing(batch[names.score].filter(is_odd)).to_numpy(zero_copy_only=False)
            reject(is_odd, names.score, f"is not a score from 0 to {HIGHEST_SCORE}")
            self.absent_with_score += int(np.count_nonzero(~sat & (official >= 0)))

        sheet = np.where(sat, official, np.nan), *(words * sat)
        return {
            f"booklet_{names.area}": np.where(sat, booklet, -1),
            f"key_{names.area}": names.key.encode(batch),
            **dict(zip(sheet_columns(names.area), sheet, strict=True)),
        }


def _booklet_code(text: str) -> int | str | None:
    if cells.is_missing(text) or text == ".":
        return None
    code = cells.integer(text)
    return text if code is None else code


def _write(shard: pa.Table, first_row: int, path: Path) -> None:
    draw = draws(shard["student_id"])
    shard = shard.append_column("draw", pa.array(draw)).take(np.argsort(draw))
    shard = shard.append_column("row", pa.array(np.arange(first_row, first_row + len(shard), dtype=np.int32)))
    write_shard(shard, path, plain=["student_id", "draw", "row", "line", *PLANES])


def _small_numbers(column: pa.Array, limit: int) -> np.ndarray:
    """Numbers below `limit` as int8: -1 where there is none, and `limit` for anything else."""

    def parse(text: str) -> int:
        number = cells.integer(text)
        if number is not None and 0 <= number < limit:
            return number
        return -1 if cells.is_missing(text) or text == "." else limit

    return (
        cells.each_distinct(column, parse, pa.int8())
        .fill_null(-1)
        .to_numpy(zero_copy_only=False, writable=True)
    )
