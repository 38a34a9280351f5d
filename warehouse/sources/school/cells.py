"""A responses file as a list of cells, whether it is wide, long or made of answer strings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.sources.files.account import LINE, Tally
from warehouse.sources.school.columns import Shape


@dataclass(frozen=True)
class ResponseFile:
    rows: pa.Table  # from `read_responses`
    shape: Shape
    tally: Tally

    @property
    def is_long(self) -> bool:
        return "item_id" in self.rows.column_names

    @property
    def sheets(self) -> dict[str | None, str]:
        """The columns of answer strings, by the area in their title."""
        names = [name for name in self.rows.column_names if name.startswith("sheet")]
        return {name.partition("_")[2].upper() or None: name for name in names}

    def coded(self, name: str) -> tuple[np.ndarray, list[str]]:
        """A column as (rows,) indices into its distinct texts, with -1 where it is empty or absent."""
        if name not in self.rows.column_names:
            return np.full(self.rows.num_rows, -1, np.int32), []
        column = pc.dictionary_encode(self.rows[name]).combine_chunks()
        return column.indices.fill_null(-1).to_numpy(), column.dictionary.to_pylist()

    def reject(self, rows: np.ndarray, reason: str, expected: bool = False) -> None:
        self.tally.reject(self.rows[LINE].to_numpy()[rows], reason, expected)

    def is_rejected(self) -> np.ndarray:
        return np.isin(self.rows[LINE].to_numpy(), self.tally.rejected_lines)


@dataclass(frozen=True)
class Cells:
    """The cells that are not empty. Arrays are (cells,)."""

    row: np.ndarray
    label: np.ndarray  # index into labels: the item, as this file names it
    value: np.ndarray  # index into texts
    labels: list[str]
    texts: list[str]


@dataclass(frozen=True)
class Marked:
    """One file's answers. Arrays are (answers,)."""

    file: ResponseFile
    row: np.ndarray
    item: np.ndarray
    correct: np.ndarray
    chosen: np.ndarray  # -1 where only right or wrong is known

    def where(self, kept: np.ndarray) -> "Marked":
        return replace(
            self,
            row=self.row[kept],
            item=self.item[kept],
            correct=self.correct[kept],
            chosen=self.chosen[kept],
        )

    def without_rows(self, rows: np.ndarray, reason: str, expected: bool = False) -> "Marked":
        """A row is loaded whole or not at all."""
        if not rows.size:
            return self
        is_bad = np.zeros(self.file.rows.num_rows, bool)
        is_bad[rows] = True
        self.file.reject(is_bad, reason, expected)
        return self.where(~is_bad[self.row])

    def has_answer(self) -> np.ndarray:
        """(rows,) whether each of the file's rows is still here."""
        found = np.zeros(self.file.rows.num_rows, bool)
        found[self.row] = True
        return found


def long_cells(file: ResponseFile, column: str) -> Cells:
    (label, labels), (value, texts) = file.coded("item_id"), file.coded(column)
    row = np.flatnonzero(value >= 0).astype(np.int32)
    return Cells(row, label[row], value[row], labels, texts)


def wide_cells(file: ResponseFile) -> Cells:
    titles, count = file.shape.titles, file.rows.num_rows
    chunks = [chunk for at in range(len(titles)) for chunk in file.rows[f"cell_{at}"].chunks]
    stacked = pc.dictionary_encode(pa.chunked_array(chunks, pa.string())).combine_chunks()
    grid = stacked.indices.fill_null(-1).to_numpy().reshape(len(titles), count).T
    return grid_cells(np.arange(count), grid, titles, stacked.dictionary.to_pylist())


def grid_cells(rows: np.ndarray, grid: np.ndarray, labels: Sequence[str], texts: list[str]) -> Cells:
    """`grid` is (rows, labels) indices into `texts`, -1 where empty."""
    at, label = np.nonzero(grid >= 0)
    return Cells(rows[at].astype(np.int32), label.astype(np.int32), grid[at, label], list(labels), texts)


def letters(
    file: ResponseFile, column: str, lengths: Sequence[int]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Answer strings by length: which rows, and their (rows, length) upper-case ASCII codes.

    A space is a blank where the string is of a right length with it. Otherwise spaces and commas only
    group the letters. Strings of any other length come under 0.
    """
    text = pc.utf8_upper(file.rows[column].combine_chunks())
    text = pc.replace_substring_regex(pc.utf8_ltrim(text, "'"), r"[^ -~]", "?")
    is_sized = pc.is_in(pc.binary_length(text), pa.array(lengths, pa.int32()))
    text = pc.if_else(is_sized, text, pc.replace_substring_regex(text, r"[ ,;|]", ""))
    size = pc.binary_length(text).fill_null(0).to_numpy()
    found = {0: (np.flatnonzero((size > 0) & ~np.isin(size, lengths)), np.empty((0, 0), np.uint8))}
    for length in set(lengths):
        if length and (rows := np.flatnonzero(size == length)).size:
            packed = text.take(rows).cast(pa.binary(length))
            codes = np.frombuffer(packed.buffers()[1], np.uint8, rows.size * length)
            found[length] = rows, codes.reshape(-1, length)
    return found


def lookup(values: Sequence[int], codes: np.ndarray, absent: int = -1) -> np.ndarray:
    """values[codes], and `absent` where the code is -1."""
    return np.array([*values, absent], np.int32)[codes]
