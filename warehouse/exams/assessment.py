"""One interface to an ENEM year, a mock exam or a school's own test, as the store holds it.

    assessment = Assessment(folder)
    training = assessment.sample(100_000)
    for shard in assessment.shards:
        for block in assessment.blocks(shard):
            ...

`folder` holds `assessment.json` and `items.parquet`. The manifest lists the shards: Parquet files of
students, which hold ENEM's packed sheets or stand beside a long table of answers.
"""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.exams.parts import Block, Booklet, Items

MANIFEST = "assessment.json"
SHARD_STUDENTS = 500_000
BLOCK_CELLS = 1 << 23


@dataclass(frozen=True)
class Shard:
    """A Parquet file of students in the order of their `draw`. A student's key is `first_key + row`."""

    path: Path
    first_key: int
    students: int  # with at least one answer sheet, when the assessment was assembled
    answers: Path | None = None  # the long table, where the file holds no packed sheets


class Assessment:
    """Cheap to open and to pass between tasks: answers are read only by `blocks` and `sample`."""

    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / MANIFEST).read_text())
        self.folder = folder
        self.assessment_id: str = manifest["assessment_id"]
        self.roster: str = manifest["roster"]
        self.kind: str = manifest["kind"]  # "enem", "mock" or "own"
        self.number: int = manifest["number"]  # student_key >> 32
        self.areas: tuple[str, ...] = tuple(manifest["areas"])
        self.options: tuple[str, ...] = tuple(manifest["options"])  # empty for 0/1 data
        self.groups: dict[str, list[str]] = manifest["groups"]  # "sex" -> the label of each code
        self.items = Items.read(folder / "items.parquet", self.areas, self.options)
        self.booklets = [
            Booklet(**{**each, "items": np.array(each["items"])}) for each in manifest["booklets"]
        ]
        self.shards = [
            Shard(
                path=(folder / each["path"]).resolve(),
                first_key=(self.number << 32) + each["first_row"],
                students=each["students"],
                answers=folder / each["answers"] if each.get("answers") else None,
            )
            for each in manifest["shards"]
        ]

    @property
    def students(self) -> int:
        """How many sat at least one area. Zero for an item file alone."""
        return sum(shard.students for shard in self.shards)

    def with_keys(self, keys: Mapping[int, str]) -> "Assessment":
        """The same assessment marked with other keys, given as item index -> option."""
        key = self.items.key.copy()
        for index, option in keys.items():
            key[index] = self.options.index(option)
        marked = copy.copy(self)
        marked.items = replace(self.items, key=key, annulled=self.items.annulled & (key < 0))
        return marked

    def blocks(
        self, shard: Shard, *, area: str | None = None, chosen: bool = False, cells: int = BLOCK_CELLS
    ) -> Iterator[Block]:
        """Every student of the shard who sat something (or sat `area`), once, in no promised order.

        A block holds about `cells` cells, and only items that its students could see.
        """
        students = self._read(shard, area)
        if shard.answers:
            from warehouse.exams.answers import answer_blocks

            return answer_blocks(self, students, self._answers([shard]), area, chosen, cells)
        from warehouse.exams.sheets import sheet_blocks

        return sheet_blocks(self, students, area, chosen, cells)

    def sample(self, n: int, *, area: str | None = None, chosen: bool = False) -> Block:
        """The `n` students (who sat `area`) with the lowest hash of their id, in that order.

        It is the same for any row order or split into files, and any run of its rows is a fair sample.
        """
        from warehouse.exams.answers import answer_block
        from warehouse.exams.sheets import sheet_block

        share = 1.5 * (n + 100) / max(self.students, 1)
        while True:
            below = int(share * 2**64) if share < 1 else None
            students = pa.concat_tables(self._read(shard, area, below) for shard in self.shards)
            if below is None or len(students) >= n:
                break
            share *= 4
        students = students.take(pc.sort_indices(students["draw"])[:n])
        if self.shards[0].answers:
            return answer_block(self, students, self._answers(self.shards), area, chosen)
        return sheet_block(self, students, area, chosen)

    def _read(self, shard: Shard, area: str | None, below: int | None = None) -> pa.Table:
        """The shard's students who sat something, with `student_key` and without their ids."""
        areas = self.areas if area is None else (area,)
        names = ["row", "draw", "language", *self.groups]
        if shard.answers:
            names += ["areas", "booklets"]
        else:
            from warehouse.exams.sheets import SHEET_COLUMNS

            names += [f"{column}_{each.lower()}" for each in areas for column in SHEET_COLUMNS]
        drawn = None if below is None else pc.field("draw") < pa.scalar(below, pa.uint64())
        students = pq.read_table(shard.path, columns=names, filters=drawn, partitioning=None)
        keys = students["row"].to_numpy().astype(np.int64) + shard.first_key
        students = students.append_column("student_key", pa.array(keys))
        if shard.answers:
            from warehouse.exams.answers import who_sat
        else:
            from warehouse.exams.sheets import who_sat
        sat = who_sat(self, students, areas)
        if (repeats := self.folder / "repeats.parquet").exists():
            sat &= ~np.isin(keys, pq.read_table(repeats)["student_key"].to_numpy())
        return students.filter(sat)

    @staticmethod
    def _answers(shards: list[Shard]) -> pa.Table:
        return pa.concat_tables(pq.read_table(shard.answers, partitioning=None) for shard in shards)
