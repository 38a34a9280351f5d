"""From an item file's rows and the keys in the student rows to a year's items and booklets."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warehouse.errors import InputError
from warehouse.responses.blocks import ITEM_SCHEMA, Booklet
from warehouse.schema.exams.sheets import AREAS, LANGUAGES, PLACES
from warehouse.sources.enem.item_file import ANNULLED, Curve, Printed
from warehouse.sources.enem.layout import NEVER_SCORABLE, REGULAR_FROM

MAX_FAULTY_PAPERS = 0.1


class Paper(NamedTuple):
    """A booklet in one language; -1 where it has no foreign language."""

    area: str
    code: int
    language: int


class Form(NamedTuple):
    """What a student's row says of one sheet."""

    area: str
    code: int | str  # text where a copy replaced the codes, as by a hash
    language: int
    key: str | None


class Version(NamedTuple):
    """An item as it was scored. A few are scored differently in different booklets, and so count as two."""

    area: str
    item_id: str
    key: str
    curve: Curve | None
    is_abandoned: bool


class Papers:
    """The item file, booklet by booklet."""

    def __init__(self, rows: Sequence[Printed]) -> None:
        self.rows: dict[Paper, list[Printed]] = {}
        self.faults: dict[Paper, str] = {}
        by_code: dict[tuple[str, int], list[Printed]] = {}
        for row in sorted(
            rows, key=lambda row: (AREAS.index(row.area), row.booklet, row.position, str(row.item_id))
        ):
            by_code.setdefault((row.area, row.booklet), []).append(row)
        for (area, code), printed in by_code.items():
            for language in (0, 1) if any(row.language is not None for row in printed) else (-1,):
                seen = [
                    row
                    for row in printed
                    if row.language in (None, language) and (language < 0 or row.version in (None, language))
                ]
                unnamed = (f"{area}-unnamed-{number}" for number in count(1))
                paper = Paper(area, code, language)
                self.rows[paper] = seen = [replace(row, item_id=row.item_id or next(unnamed)) for row in seen]
                name = f"booklet {code}" + (f" in {LANGUAGES[language]}" if language >= 0 else "")
                if len({row.position for row in seen}) < len(seen):
                    self.faults[paper] = f"the item file gives {name} two items in one place"
                elif (size := len({row.item_id for row in seen})) != PLACES or len(seen) != PLACES:
                    self.faults[paper] = f"the item file gives {name} {size} items, not {PLACES}"
        self.sound = {paper: rows for paper, rows in self.rows.items() if paper not in self.faults}

    def require_whole(self, files: str) -> None:
        faults = [fault for paper, fault in self.faults.items() if paper.code not in NEVER_SCORABLE]
        if not self.sound or len(faults) > MAX_FAULTY_PAPERS * len(self.rows):
            example = (faults or list(self.faults.values()))[0]
            raise InputError(
                files,
                f"{len(self.faults)} of {len(self.rows)} booklets cannot be scored: {example}.",
                "It may have been cut short or filtered. Copy the whole file again.",
            )


def sheet_key(form: Form) -> str | None:
    """The 45 keys that apply to this sheet. A key of 50 holds both languages' first five."""
    key, language = form.key or "", form.language
    if len(key) == PLACES + 5 and language >= 0:
        key = key[5 * language : 5 * language + 5] + key[10:]
    is_key = len(key) == PLACES and sum(map(key.count, "ABCDE")) > PLACES / 2
    return key if is_key else None


@dataclass(frozen=True)
class Year:
    """A year's items and booklets, given how many sheets have each form, and the paper that it answers."""

    year: int
    papers: Papers
    forms: Mapping[Form, int]
    matches: Mapping[Form, Paper | str]

    def booklets(self) -> list[Booklet]:
        """In the order of `Papers.sound`. Their students are yet to be counted."""
        index = {version: at for at, version in enumerate(self._holders)}
        return [
            Booklet(
                *paper,
                colour=rows[0].colour or "",
                sitting=self._sittings[paper],
                items=np.array([index[version] for version in self._versions[paper]]),
                students=0,
            )
            for paper, rows in self.papers.sound.items()
        ]

    def items(self) -> pa.Table:
        items, named = [], set()
        for version, holders in self._holders.items():
            paper, place = min(
                holders,
                key=lambda each: (each[0] in self.papers.faults, self._sittings.get(each[0], 0), each),
            )
            rows = [self.papers.rows[holder][at] for holder, at in holders]
            is_sound, sitting = paper in self.papers.sound, self._sittings.get(paper, -1)
            item_id = version.item_id if version.item_id not in named else f"{version.item_id}-{paper.code}"
            named.add(version.item_id)
            items.append(
                {
                    "item_id": item_id,
                    "area": version.area,
                    "skill": Counter(row.skill for row in rows).most_common(1)[0][0],
                    "answer_key": None if version.key == ANNULLED else version.key,
                    "published_key": Counter(row.key for row in rows).most_common(1)[0][0],
                    **dict(zip("abc", version.curve or (), strict=False)),
                    "is_abandoned": version.is_abandoned,
                    "is_annulled": version.key == ANNULLED,
                    "language": rows[0].language,
                    "sitting": sitting if sitting >= 0 else None,
                    "colour": self.papers.rows[paper][place].colour if is_sound else None,
                    "place": place + 1 if is_sound else None,
                }
            )
        return pa.Table.from_pylist(items, ITEM_SCHEMA)

    @cached_property
    def _versions(self) -> dict[Paper, list[Version]]:
        """Each place's item, under the key that most of its sheets carry."""
        by_place: dict[tuple[Paper, int], Counter[str]] = {}
        by_item: dict[tuple[str | None, str], Counter[str]] = {}
        for form, paper in self.matches.items():
            if isinstance(paper, Paper) and (key := sheet_key(form)):
                for place, (mark, row) in enumerate(zip(key, self.papers.rows[paper], strict=True)):
                    if mark in f"ABCDE{ANNULLED}":
                        by_place.setdefault((paper, place), Counter())[mark] += self.forms[form]
                        by_item.setdefault((row.item_id, row.key), Counter())[mark] += self.forms[form]

        # A letter that few of an item's booklets give it is a slip: INEP scores each item with one key.
        printed: dict[tuple[str | None, Curve | None], Counter[str]] = {}
        for row in {row for rows in self.papers.rows.values() for row in rows if row.key != ANNULLED}:
            printed.setdefault((row.item_id, row.curve), Counter())[row.key] += 1

        def version(paper: Paper, place: int, row: Printed) -> Version:
            votes = by_place.get((paper, place)) or by_item.get((row.item_id, row.key)) or {row.key: 1}
            key = max(sorted(votes), key=lambda mark: (votes[mark], mark == row.key))
            if ANNULLED in (key, row.key):
                # An item that has a curve and was not abandoned counted, whatever one of the files says.
                counted = row.curve and not row.is_abandoned
                key = min(key, row.key) if counted else ANNULLED
            elif key == row.key:
                letters = printed[row.item_id, row.curve]
                key = max(sorted(letters), key=lambda mark: (letters[mark], mark == row.key))
            return Version(row.area, str(row.item_id), key, row.curve, row.is_abandoned)

        return {
            paper: [version(paper, *each) for each in enumerate(rows)]
            for paper, rows in self.papers.rows.items()
        }

    @cached_property
    def _holders(self) -> dict[Version, list[tuple[Paper, int]]]:
        """Where each item is printed, by item index. Of two versions, the commoner comes first."""
        holders: dict[Version, list[tuple[Paper, int]]] = {}
        for paper, versions in self._versions.items():
            for place, version in enumerate(versions):
                holders.setdefault(version, []).append((paper, place))
        order = sorted(holders, key=lambda v: (AREAS.index(v.area), v.item_id.zfill(12), -len(holders[v])))
        return {version: holders[version] for version in order}

    @cached_property
    def _sittings(self) -> dict[Paper, int]:
        """Booklets that share most of their items are one sitting. The regular one is 0, then by size."""
        students: Counter[Paper | str] = Counter()
        for form, paper in self.matches.items():
            students[paper] += self.forms[form]
        numbers: dict[Paper, int] = {}
        for area in AREAS:
            sittings: list[tuple[set[str | None], list[Paper]]] = []
            ours = [paper for paper in self.papers.sound if paper.area == area]
            for paper in ours:
                items = {row.item_id for row in self.papers.sound[paper]}
                if not any(len(items & held) > PLACES / 2 for held, _ in sittings):
                    sittings.append((items, []))
                next(papers for held, papers in sittings if len(items & held) > PLACES / 2).append(paper)
            sizes = [sum(students[paper] for paper in papers) for _, papers in sittings]
            first = REGULAR_FROM.get(self.year, math.inf)
            regular = next((each for each in ours if each.code >= first), None)
            order = sorted(range(len(sittings)), key=lambda at: (regular not in sittings[at][1], -sizes[at]))
            for number, at in enumerate(order):
                numbers |= dict.fromkeys(sittings[at][1], number if regular or any(sizes) else -1)
        return numbers
