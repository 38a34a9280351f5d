"""One interface to an ENEM year, a mock exam or a school's own test, as the store holds it.

    assessment = Assessment(folder)
    training = assessment.sample(100_000)
    for shard in assessment.shards:
        for block in assessment.blocks(shard):
            ...

`folder` is written by `warehouse.responses.saving`. With `area=`, a block tells of that area alone: in the
others its students seem not to have sat.
"""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.responses.blocks import NOT_SAT, Block, Booklet, Items, Shard, Students
from warehouse.responses.long import LongResponses

if TYPE_CHECKING:
    from warehouse.responses.packed import PackedResponses

MANIFEST = "assessment.json"
SHARD_STUDENTS = 500_000
BLOCK_CELLS = 1 << 23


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
                path=folder / each["path"],
                source=(folder / each["source"]).resolve(),
                first_key=(self.number << 32) + each["first_row"],
                students=each["students"],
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
        return self._answers([(shard, self._students(shard, area))]).blocks(chosen, cells)

    def sample(self, n: int, *, area: str | None = None, chosen: bool = False, per_booklet: int = 0) -> Block:
        """The `n` students (who sat `area`) with the lowest draws, in that order.

        It is the same for any row order or split into files, and any run of its rows is a fair sample.
        `per_booklet` adds, after those, whoever else is among that many lowest draws of a booklet.
        """
        wanted = {
            at: each.students
            for at, each in enumerate(self.booklets)
            if per_booklet and area in (None, each.area)
        }
        wanted = {at: students for at, students in wanted.items() if students}
        # Draws are uniform and shards are sorted by them, so a small sample reads only the head of each.
        share = 1.2 * max(
            [(n + 1000) / max(self.students, 1), *((per_booklet + 20) / each for each in wanted.values())]
        )
        while True:
            parts = [self._students(shard, area, share) for shard in self.shards]
            draw = np.concatenate([part.draw for part in parts])
            booklet = {
                each: np.concatenate([part.booklet[:, each] for part in parts]) for each in parts[0].areas
            }
            sitters = [
                np.flatnonzero(booklet[self.areas.index(self.booklets[at].area)] == at) for at in wanted
            ]
            if share >= 1 or (len(draw) >= n and all(len(rows) >= per_booklet for rows in sitters)):
                break
            share *= 2
        picked = _lowest(draw, n)
        for rows in sitters:
            picked[rows] |= _lowest(draw[rows], per_booklet)
        picks = np.split(picked, np.cumsum([len(part) for part in parts])[:-1])
        answers = self._answers(
            [
                (shard, part.rows(np.flatnonzero(pick)))
                for shard, part, pick in zip(self.shards, parts, picks, strict=True)
            ]
        )
        return answers.block(np.argsort(answers.students.draw), chosen)

    def _students(self, shard: Shard, area: str | None, share: float = 1.0) -> Students:
        """Those who sat something (or sat `area`), among the lowest `share` of all possible draws."""
        areas = tuple(range(len(self.areas))) if area is None else (self.areas.index(area),)
        table = pq.read_table(
            shard.path,
            columns=["student_key", "draw", "language", *self.groups, *(f"booklet_{each}" for each in areas)],
            filters=pc.field("draw") < np.uint64(share * 2**64) if share < 1 else None,
        )
        booklet = np.full((len(table), len(self.areas)), -1, np.int16)
        sat, sat_any = np.zeros(booklet.shape, bool), np.zeros(len(table), bool)
        for each in areas:
            stored = table[f"booklet_{each}"].to_numpy()
            booklet[:, each], sat[:, each] = np.maximum(stored, -1), stored != NOT_SAT
            sat_any |= stored != NOT_SAT
        codes = {name: table[name].to_numpy() for name in ("language", *self.groups)}
        language = codes.pop("language")
        everyone = Students(
            areas, table["student_key"].to_numpy(), table["draw"].to_numpy(), sat, booklet, language, codes
        )
        return everyone.rows(np.flatnonzero(sat_any))

    def _answers(self, parts: Sequence[tuple[Shard, Students]]) -> "PackedResponses | LongResponses":
        if self.kind == "enem":
            from warehouse.responses.packed import PackedResponses  # imports numba

            return PackedResponses.read(self, parts)
        return LongResponses.read(self, parts)


def _lowest(values: np.ndarray, n: int) -> np.ndarray:
    """Whether each of these distinct values is among the `n` lowest."""
    return values < np.partition(values, n)[n] if n < len(values) else np.ones(len(values), bool)
