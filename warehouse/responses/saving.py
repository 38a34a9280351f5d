"""Write the folder that `Assessment` opens, and the core tables that go with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.errors import InputError
from warehouse.responses.assessment import MANIFEST, SHARD_STUDENTS
from warehouse.responses.blocks import GENERAL_AREA, ITEM_SCHEMA, NOT_SAT, Booklet
from warehouse.responses.sample_hash import draws
from warehouse.schema.exams.core import (
    ASSESSMENTS,
    ENROLMENTS,
    ITEMS,
    PROFILES,
    SHARED_GROUPS,
    STORED_ANSWERS,
)
from warehouse.schema.exams.sheets import GROUPS, LANGUAGES
from warehouse.store.outputs import Draft
from warehouse.store.workspace import write_json

# Small enough that a sample reads only the head of a shard.
ROW_GROUP = 61_440
PROFILE_BITS = 44  # below the assessment's number


class AssessmentWriter:
    """Give it each shard's students, from any thread, then `finish`."""

    def __init__(
        self,
        draft: Draft,
        assessment_id: str,
        number: int,
        areas: Sequence[str],
        groups: Mapping[str, list[str]],
    ) -> None:
        self.draft, self.assessment_id, self.number = draft, assessment_id, number
        self.areas, self.groups = areas, groups
        self.shards: dict[int, dict[str, Any]] = {}
        self.profiles: list[np.ndarray] = []
        # A profile's digits are a student's codes, each plus one.
        self.digits = {"language": len(LANGUAGES) + 1}
        self.digits |= {name: len(groups[name]) + 1 for name in SHARED_GROUPS if name in groups}
        if math.prod(self.digits.values()) >= 1 << PROFILE_BITS:
            cause = f"its columns of groups ({', '.join(groups)}) have too many different values."
            raise InputError(assessment_id, cause, "Check that the header fits the columns.")

    def add_shard(
        self,
        index: int,
        students: Mapping[str, Any],
        booklets: Sequence[np.ndarray],
        source: str,
        first_row: int = 0,
    ) -> None:
        """`students` holds student_key, student_id, draw, language and group codes (-1 unknown), by draw.

        `booklets` has a column for each area: NOT_SAT, a booklet's index, or -1 where there are none.
        """
        profile = np.ravel_multi_index([students[name] + 1 for name in self.digits], [*self.digits.values()])
        self.profiles.append(pc.unique(profile).to_numpy())
        columns = {**students, "profile": profile + (self.number << PROFILE_BITS)}
        columns |= {f"booklet_{area}": column for area, column in enumerate(booklets)}
        columns |= {
            f"{name}_label": self._labels(name, students[name])
            for name in self.groups
            if name not in self.digits
        }
        path = f"students-{index:04}.parquet"
        write_shard(
            pa.table(columns), self.draft.path / path, plain=("student_key", "student_id", "draw", "profile")
        )
        sat = np.count_nonzero(np.max(booklets, axis=0) != NOT_SAT)
        self.shards[index] = {"path": path, "source": source, "first_row": first_row, "students": int(sat)}

    def finish(
        self,
        *,
        roster: str,
        kind: str,
        items: pa.Table,
        options: Sequence[str],
        booklets: Sequence[Booklet] = (),
    ) -> dict[str, Any]:
        """`items` follows ITEM_SCHEMA. Returns the assessment's row of core.assessments."""
        summary = {
            "assessment_id": self.assessment_id,
            "roster": roster,
            "kind": kind,
            "students": sum(shard["students"] for shard in self.shards.values()),
            "items": len(items),
        }
        listed = [asdict(booklet) | {"items": booklet.items.tolist()} for booklet in booklets]
        write_json(
            self.draft.path / MANIFEST,
            summary
            | {"number": self.number, "areas": self.areas, "options": options, "groups": self.groups}
            | {"booklets": listed, "shards": [self.shards[index] for index in sorted(self.shards)]},
        )
        pq.write_table(items, self.draft.path / "items.parquet")

        self.draft.write(ASSESSMENTS, [summary])
        columns = {
            f"published_{name}" if name in ("a", "b", "c") else name: items[name]
            for name in items.column_names
        }
        self.draft.write(
            ITEMS,
            columns
            | {"assessment_id": pa.repeat(self.assessment_id, len(items)), "item": np.arange(len(items))}
            | {name: items[name].fill_null(False) for name in ("is_abandoned", "is_annulled")}
            | {"language": pa.array(LANGUAGES).take(items["language"])},
        )
        if self.shards:
            self._publish_students(has_booklets=bool(booklets))
        return summary

    def _publish_students(self, has_booklets: bool) -> None:
        profiles = np.unique(np.concatenate(self.profiles))
        language, *digits = np.unravel_index(profiles, [*self.digits.values()])
        self.draft.write(
            PROFILES,
            {
                "profile": profiles + (self.number << PROFILE_BITS),
                "assessment_id": pa.repeat(self.assessment_id, len(profiles)),
                "language": pa.array(language - 1, mask=language == 0),
                **{
                    name: self._labels(name, each - 1)
                    for name, each in zip([*self.digits][1:], digits, strict=True)
                },
            },
        )
        values = {name: name for name in ("student_key", "student_id", "profile")}
        values |= {name: f"{name}_label" for name in self.groups}
        for index, area in enumerate(self.areas if has_booklets else ()):
            values[f"booklet_{area.lower()}"] = f"nullif(booklet_{index}, {NOT_SAT})"
        selected = (
            f'{values.get(each.name, "NULL")}::{each.type} AS "{each.name}"' for each in ENROLMENTS.columns
        )
        files = sorted(self.draft.path / shard["path"] for shard in self.shards.values())
        self.draft.derive(ENROLMENTS, f"SELECT {', '.join(selected)} FROM {{files}}", files)

    def _labels(self, group: str, codes: np.ndarray) -> pa.Array:
        return pa.DictionaryArray.from_arrays(codes, pa.array(self.groups[group]), mask=codes < 0)


def write_shard(table: pa.Table, path: Path, plain: Sequence[str]) -> None:
    """`plain` names the columns whose values seldom repeat, where a dictionary would only cost time."""
    # Parquet spends time on every value of a column that might be null.
    schema = pa.schema(field.with_nullable(table[field.name].null_count > 0) for field in table.schema)
    pq.write_table(
        pa.Table.from_arrays(table.columns, schema=schema),
        path,
        row_group_size=ROW_GROUP,
        use_dictionary=[name for name in table.column_names if name not in plain],
        write_statistics=[name for name in ("student_key", "row", "draw") if name in table.column_names],
        compression="none",
        store_schema=False,
    )


def write_assessment(
    draft: Draft,
    *,
    assessment_id: str,
    roster: str,
    kind: str,
    number: int,
    items: pa.Table,
    students: pa.Table,
    answers: pa.Table,
    options: Sequence[str] = (),
) -> dict[str, Any]:
    """Save a mock exam or a school's own test. Returns its row of core.assessments.

    `items` has `item_id` and any other columns of ITEM_SCHEMA. `students` has `student_id`, and may have
    `language` and groups as text. `answers` has at most one row for a `student` and `item`, both row
    numbers in those tables, with `correct` and, optionally, `chosen`: an index into `options`.
    """
    items = pa.table(
        {f.name: items[f.name] if f.name in items.column_names else pa.nulls(len(items)) for f in ITEM_SCHEMA}
    ).cast(ITEM_SCHEMA)
    items = items.set_column(1, "area", items["area"].fill_null(GENERAL_AREA))
    item_order = pc.sort_indices(items["area"]).to_numpy()
    items = items.take(item_order)
    areas = items["area"].unique()
    area_of = pc.index_in(items["area"], areas).to_numpy()

    draw = draws(students["student_id"])
    student_order = np.argsort(draw)
    students, draw = students.take(student_order).combine_chunks(), draw[student_order]
    groups = {
        name: sorted(students[name].drop_null().unique().to_pylist())
        for name in GROUPS
        if name in students.column_names
    }
    groups = {name: labels for name, labels in groups.items() if labels}

    student = np.argsort(student_order)[answers["student"].to_numpy()]
    item = np.argsort(item_order).astype(np.int32)[answers["item"].to_numpy()]
    order = np.argsort(student * len(items) + item)
    student, item = student[order], item[order]
    chosen = (
        answers["chosen"].cast(pa.int8()).combine_chunks().take(order)
        if "chosen" in answers.column_names
        else pa.nulls(len(order), pa.int8())
    )
    annulled = items["is_annulled"].fill_null(False).to_numpy()[item]
    stored = pa.table(
        {
            "student_key": student + (number << 32),
            "item": item,
            "is_correct": pc.if_else(annulled, None, answers["correct"].take(order)),
            "chosen": chosen,
            "answer": pa.DictionaryArray.from_arrays(chosen, pa.array(options, pa.string())),
        }
    )
    sat = np.zeros((len(areas), len(students)), bool)
    sat[area_of[item], student] = True

    writer = AssessmentWriter(draft, assessment_id, number, areas.to_pylist(), groups)
    for start in range(0, len(students), SHARD_STUDENTS):
        some, rows = students.slice(start, SHARD_STUDENTS), slice(start, start + SHARD_STUDENTS)
        first, last = np.searchsorted(student, [rows.start, rows.stop])
        source = f"answers-{len(writer.shards):04}.parquet"
        write_shard(stored[first:last], draft.path / source, plain=())
        draft.derive(
            STORED_ANSWERS, "SELECT student_key, item, is_correct, answer FROM {files}", [draft.path / source]
        )
        columns = {
            "student_key": np.arange(start, start + len(some)) + (number << 32),
            "student_id": some["student_id"],
            "draw": draw[rows],
            "language": some["language"].cast(pa.int8()).fill_null(-1).to_numpy()
            if "language" in some.column_names
            else np.full(len(some), -1, np.int8),
            **{
                name: pc.index_in(some[name], pa.array(labels)).fill_null(-1).to_numpy()
                for name, labels in groups.items()
            },
        }
        booklets = [np.where(area[rows], -1, NOT_SAT).astype(np.int16) for area in sat]
        writer.add_shard(len(writer.shards), columns, booklets, source)
    return writer.finish(roster=roster, kind=kind, items=items, options=options)
