"""What an `Assessment` hands out: its items, its booklets and blocks of answers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.schema.exams.sheets import PLACES

RIGHT, WRONG, NOT_PRESENTED = 1, 0, -1
NOT_SAT = -2  # in a shard's booklet columns, where -1 is an area that has no booklets
GENERAL_AREA = "general"  # of items that name none

# `items.parquet`, sorted as `Assessment.areas` is. Only `item_id` and `area` are never null.
ITEM_SCHEMA = pa.schema(
    {
        "item_id": pa.string(),
        "area": pa.string(),
        "skill": pa.string(),
        "answer_key": pa.string(),
        "published_key": pa.string(),
        "a": pa.float64(),
        "b": pa.float64(),
        "c": pa.float64(),
        "is_abandoned": pa.bool_(),
        "is_annulled": pa.bool_(),
        "language": pa.int8(),
        "sitting": pa.int16(),
        "colour": pa.string(),
        "place": pa.int16(),
        "source_assessment_id": pa.string(),
    }
)


def key_planes(keys: np.ndarray) -> np.ndarray:
    """Options (booklets, 45), -1 where none is right -> (booklets, 4): three planes and those places."""
    bits = np.stack([keys & 1, keys >> 1 & 1, keys >> 2 & 1, keys < 0], axis=1).astype(np.int64)
    return bits @ (1 << np.arange(PLACES))


@dataclass(frozen=True)
class Items:
    """Arrays of shape (items,). An item's index is its position in them; an area's items are adjacent."""

    item_id: np.ndarray  # str
    area: np.ndarray  # index into Assessment.areas
    skill: np.ndarray  # str, or None
    key: np.ndarray  # index into Assessment.options of the key that marks answers; -1 if there is none
    published_key: np.ndarray  # str or None: the item file's key, which the student rows can overrule
    a: np.ndarray  # the published 3PL curve; NaN where there is none
    b: np.ndarray
    c: np.ndarray
    abandoned: np.ndarray  # bool: answered and marked, but left out of the official score
    annulled: np.ndarray  # bool: no answer is right, so `correct` is -1 for everyone
    language: np.ndarray  # 0 English, 1 Spanish, -1 common to all
    sitting: np.ndarray  # 0 is the regular sitting, which most students sat; -1 if that is not known
    colour: np.ndarray  # str or None: a booklet of the item's sitting that holds it,
    place: np.ndarray  # and its rank from 1 within the area there; -1 if there are no booklets
    source_assessment_id: np.ndarray  # str or None: the ENEM year from which a mock exam took the item

    def __len__(self) -> int:
        return len(self.item_id)

    @classmethod
    def read(cls, path: Path, areas: Sequence[str], options: Sequence[str]) -> "Items":
        table = pq.read_table(path, partitioning=None)

        def text(name: str) -> np.ndarray:
            return np.array(table[name].to_pylist(), dtype=object)

        def filled(name: str, missing: object) -> np.ndarray:
            return table[name].fill_null(missing).to_numpy()

        return cls(
            area=np.array([areas.index(area) for area in text("area")], np.int16),
            key=np.array(
                [options.index(key) if key in options else -1 for key in text("answer_key")], np.int8
            ),
            abandoned=filled("is_abandoned", False),
            annulled=filled("is_annulled", False),
            **{name: filled(name, np.nan) for name in "abc"},
            **{name: filled(name, -1) for name in ("language", "sitting", "place")},
            **{
                name: text(name)
                for name in ("item_id", "skill", "published_key", "colour", "source_assessment_id")
            },
        )


@dataclass(frozen=True)
class Booklet:
    """One area's items in printed order. A booklet with a foreign language is listed once per language."""

    area: str
    code: int  # CO_PROVA
    language: int  # 0 English, 1 Spanish, -1 where it makes no difference
    colour: str
    sitting: int  # as in Items
    items: np.ndarray  # (places,) item indices
    students: int


class Instrument(Protocol):
    """As much of an assessment as reading its answers takes."""

    areas: tuple[str, ...]
    options: tuple[str, ...]
    items: Items
    booklets: list[Booklet]


@dataclass(frozen=True)
class Shard:
    """Some students, in the order of their keys and of their draws."""

    path: Path  # who they are: ids, groups and booklets
    source: Path  # what they answered: ENEM's packed sheets, or a long table
    first_key: int  # of a packed sheet, whose student's key is this plus its `row`
    students: int  # who sat something, when the assessment was assembled


@dataclass(frozen=True)
class Block:
    """Dense answers of some students. The `areas` axis always follows `Assessment.areas`."""

    student_key: np.ndarray  # (students,) int64
    draw: (
        np.ndarray
    )  # (students,) uint64 hash of the id: the same in any file, so use it to split or break ties
    items: np.ndarray  # (items,) ascending item indices
    correct: np.ndarray  # (students, items) int8: 1 right, 0 wrong, blank or double, -1 not presented
    chosen: np.ndarray | None  # (students, items) int8 index into Assessment.options, -1 not presented
    sat: np.ndarray  # (students, areas) bool
    blank: np.ndarray  # (students, areas) bool: sat and marked nothing. Keep these out of training
    official: np.ndarray  # (students, areas) float64, NaN where there is none
    booklet: np.ndarray  # (students, areas) int16 index into Assessment.booklets, or -1
    language: np.ndarray  # (students,) int8: 0 English, 1 Spanish, -1 unknown
    groups: dict[str, np.ndarray]  # (students,) indices into Assessment.groups[name], -1 unknown

    def __len__(self) -> int:
        return len(self.student_key)

    def rows(self, which: np.ndarray | slice) -> "Block":
        """The block of some of these students, over the same items."""
        per_student = {
            field.name: value[which]
            for field in fields(self)
            if field.name != "items" and isinstance(value := getattr(self, field.name), np.ndarray)
        }
        return replace(
            self, **per_student, groups={name: codes[which] for name, codes in self.groups.items()}
        )

    def columns(self, items: Items, area: int) -> slice:
        """The columns that hold one area's items."""
        start, stop = np.searchsorted(items.area[self.items], [area, area + 1])
        return slice(int(start), int(stop))


@dataclass(frozen=True)
class Students:
    """What a `Block` says of each student, before any answer is read."""

    areas: tuple[int, ...]  # those asked for
    student_key: np.ndarray
    draw: np.ndarray
    sat: np.ndarray
    booklet: np.ndarray
    language: np.ndarray
    groups: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.student_key)

    @classmethod
    def joined(cls, parts: Sequence["Students"]) -> "Students":
        return cls(
            parts[0].areas,
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_STUDENT},
            groups={name: np.concatenate([part.groups[name] for part in parts]) for name in parts[0].groups},
        )

    def rows(self, which: np.ndarray) -> "Students":
        return Students(
            self.areas,
            **{name: getattr(self, name).take(which, axis=0) for name in _PER_STUDENT},
            groups={name: codes[which] for name, codes in self.groups.items()},
        )

    def block(
        self,
        items: np.ndarray,
        correct: np.ndarray,
        chosen: np.ndarray | None,
        blank: np.ndarray,
        official: np.ndarray,
    ) -> Block:
        own = {name: getattr(self, name) for name in _PER_STUDENT}
        return Block(
            **own,
            groups=self.groups,
            items=items,
            correct=correct,
            chosen=chosen,
            blank=blank,
            official=official,
        )


_PER_STUDENT = ("student_key", "draw", "sat", "booklet", "language")
