"""Assessments kept as a long table of answers: a school's own tests and mock exams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.responses.blocks import NOT_PRESENTED, Block, Instrument, Shard, Students
from warehouse.schema.exams.sheets import BLANK


@dataclass(frozen=True)
class LongResponses:
    """The answers of some students, in the areas that were asked for. Each student's are adjacent."""

    assessment: Instrument
    students: Students
    starts: np.ndarray  # (students,)
    counts: np.ndarray  # (students,)
    item: np.ndarray  # (answers,)
    correct: np.ndarray
    chosen: np.ndarray

    @classmethod
    def read(cls, assessment: Instrument, parts: Sequence[tuple[Shard, Students]]) -> "LongResponses":
        students = Students.joined([some for _, some in parts])
        items = np.flatnonzero(np.isin(assessment.items.area, students.areas))
        wanted = (
            (pc.field("student_key") <= int(students.student_key.max(initial=0)))
            & (pc.field("item") >= int(items[0]))
            & (pc.field("item") <= int(items[-1]))
        )
        columns = ["student_key", "item", "is_correct", "chosen"]
        tables = [pq.read_table(shard.source, columns=columns, filters=wanted) for shard, _ in parts]
        table = pa.concat_tables(tables, promote_options="default")
        keys = table["student_key"].to_numpy()
        starts = np.searchsorted(keys, students.student_key)
        counts = np.searchsorted(keys, students.student_key, side="right") - starts
        correct = table["is_correct"].cast("int8").fill_null(NOT_PRESENTED).to_numpy()
        chosen = table["chosen"].fill_null(NOT_PRESENTED).to_numpy()
        return cls(assessment, students, starts, counts, table["item"].to_numpy(), correct, chosen)

    def blocks(self, chosen: bool, cells: int) -> Iterator[Block]:
        # Students who start at the same item tend to have sat the same test, which keeps blocks narrow.
        order = np.argsort(self.item[self.starts], kind="stable")
        size = max(cells // len(self.assessment.items), 1)
        for start in range(0, len(order), size):
            yield self.block(order[start : start + size], chosen)

    def block(self, rows: np.ndarray, chosen: bool) -> Block:
        known, labels = self.assessment.items, self.assessment.options
        counts = self.counts[rows]
        row = np.repeat(np.arange(len(rows)), counts)
        at = np.arange(len(row)) + np.repeat(self.starts[rows] - (np.cumsum(counts) - counts), counts)
        item, option = self.item[at], self.chosen[at]
        seen = np.bincount(item, minlength=len(known)) > 0
        items, column = np.flatnonzero(seen), (np.cumsum(seen) - 1)[item]

        def dense(values: np.ndarray) -> np.ndarray:
            cells = np.full((len(rows), len(items)), NOT_PRESENTED, np.int8)
            cells[row, column] = values
            return cells

        key = known.key[item]
        right = np.where((key >= 0) & (option >= 0), option == key, self.correct[at])
        right[known.annulled[item]] = NOT_PRESENTED
        students = self.students.rows(rows)
        blank = students.sat.copy()
        marked = option != labels.index(BLANK) if BLANK in labels else slice(None)
        blank[row[marked], known.area[item[marked]]] = False
        official = np.full(blank.shape, np.nan)
        return students.block(items, dense(right), dense(option) if chosen else None, blank, official)
