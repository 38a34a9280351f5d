"""Blocks from ENEM's packed answer sheets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.responses.blocks import NOT_PRESENTED, Block, Instrument, Shard, Students, key_planes
from warehouse.responses.packing import unpack
from warehouse.schema.exams.sheets import sheet_columns


@dataclass(frozen=True)
class PackedResponses:
    """The sheets of some students, in the areas that were asked for."""

    assessment: Instrument
    students: Students
    planes: dict[int, np.ndarray]  # area -> (3, students)
    official: dict[int, np.ndarray]  # area -> (students,)

    @classmethod
    def read(cls, assessment: Instrument, parts: Sequence[tuple[Shard, Students]]) -> "PackedResponses":
        students = Students.joined([some for _, some in parts])
        planes = {area: np.empty((3, len(students)), np.int64) for area in students.areas}
        official = {area: np.empty(len(students)) for area in students.areas}
        stop = 0
        for shard, some in parts:
            start, stop = stop, stop + len(some)
            wanted = some.student_key - shard.first_key
            reach = pc.field("row") <= int(wanted.max(initial=-1))
            at = np.searchsorted(pq.read_table(shard.source, columns=["row"], filters=reach)["row"], wanted)
            for area in students.areas:
                names = sheet_columns(assessment.areas[area])
                score, *words = pq.read_table(shard.source, columns=names, filters=reach).columns
                official[area][start:stop] = score.to_numpy()[at]
                for plane, word in enumerate(words):
                    planes[area][plane, start:stop] = word.to_numpy()[at]
        return cls(assessment, students, planes, official)

    def blocks(self, chosen: bool, cells: int) -> Iterator[Block]:
        """Students whose booklets hold the same items, in any order or language, share blocks."""
        booklets = self.assessment.booklets
        held: dict[tuple[str, int], frozenset[int]] = {}
        for each in booklets:
            held[each.area, each.code] = held.get((each.area, each.code), frozenset()).union(
                each.items.tolist()
            )
        forms = list(dict.fromkeys(held.values()))
        form_of = np.array([forms.index(held[each.area, each.code]) for each in booklets])

        kinds = np.zeros(len(self.students), np.int64)
        for area in self.planes:
            booklet = self.students.booklet[:, area]
            usual = np.bincount(booklet[booklet >= 0], minlength=1).argmax()
            kinds = kinds * len(forms) + np.append(form_of, form_of[usual])[booklet]
        order = np.argsort(kinds, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else []:
            items = np.array(sorted(frozenset().union(*(forms[form_of[each]] for each in self._used(rows)))))
            size = max(cells // len(items), 1)
            for start in range(0, len(rows), size):
                yield self.block(rows[start : start + size], chosen, items)

    def block(self, rows: np.ndarray, chosen: bool, items: np.ndarray | None = None) -> Block:
        printed = np.stack([each.items for each in self.assessment.booklets])
        items = np.unique(printed[self._used(rows)]) if items is None else items
        columns = np.searchsorted(items, printed).astype(np.uint16)
        keys = key_planes(self.assessment.items.key[printed])

        students = self.students.rows(rows)
        correct = np.full((len(rows), len(items)), NOT_PRESENTED, np.int8)
        options = np.full((len(rows) if chosen else 0, len(items)), NOT_PRESENTED, np.int8)
        blank, official = np.zeros(students.sat.shape, bool), np.full(students.sat.shape, np.nan)
        for area, planes in self.planes.items():
            low, middle, high = planes = planes.take(rows, axis=1)
            unpack(planes, np.ascontiguousarray(students.booklet[:, area]), columns, keys, correct, options)
            blank[:, area] = students.sat[:, area] & (low == middle) & (middle == high)
            official[:, area] = self.official[area][rows]
        return students.block(items, correct, options if chosen else None, blank, official)

    def _used(self, rows: np.ndarray) -> np.ndarray:
        """The booklets that these students sat."""
        return np.flatnonzero(np.bincount(self.students.booklet[rows].ravel() + 1, minlength=1)[1:])
