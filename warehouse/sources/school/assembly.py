"""A school's files put together as the items, students and answers of one assessment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import GENERAL_AREA, ITEM_SCHEMA
from warehouse.schema.exams.sheets import AREAS, BLANK, PLACES, SHEET_OPTIONS
from warehouse.sources.files.account import Account
from warehouse.sources.files.header import key
from warehouse.sources.school.attempts import Roll, groups, settle
from warehouse.sources.school.cells import Marked, ResponseFile, lookup
from warehouse.sources.school.design import AssessmentDesign
from warehouse.sources.school.marking import Item, Marker, keys_of
from warehouse.sources.school.mock_papers import PastExam, paper_id, pointed_item
from warehouse.sources.school.mock_sheets import CODES, MARKED_RIGHT, MARKED_WRONG, SheetReader

MAX_OPTIONS = 100


@dataclass
class Test:
    """The arguments of `write_assessment`, and what became of each responses file's rows."""

    kind: str
    items: pa.Table
    students: pa.Table
    answers: pa.Table
    options: Sequence[str]
    accounts: list[Account] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sheets: pa.Table | None = None  # of a whole past paper: student_id, area, booklet, chosen


def merged_items(lists: Mapping[str, list[Item]]) -> list[Item]:
    """The rows of every items file, given by its name. Files may add columns, and must not disagree."""
    items: dict[str, Item] = {}
    said_by: dict[tuple[str, str], str] = {}
    for name, listed in lists.items():
        for item in listed:
            known = items.setdefault(item["item_id"], {})
            for column, value in item.items():
                other = said_by.setdefault((item["item_id"], column), name)
                if known.setdefault(column, value) != value:
                    raise InputError(
                        f"{other} and {name}",
                        f"they disagree about the {column} of item {item['item_id']}.",
                        "Save the right file under the other's name, so that it replaces it.",
                    )
    return list(items.values())


def first_date(files: Sequence[ResponseFile]) -> date | None:
    times = [pc.min(file.rows["time"]).as_py() for file in files if "time" in file.rows.column_names]
    return min((time.date() for time in times if time), default=None)


def own_test(
    files: Sequence[ResponseFile],
    items: list[Item],
    design: AssessmentDesign,
    years: Mapping[str, Assessment],
    where: str,
) -> Test:
    """A test of the school's own items, or of ENEM items that items.* points at."""
    papers = {name: PastExam(years, name, where) for name in set(map(paper_id, items)) if name}
    booklet = design.booklet if isinstance(design.booklet, str) else None
    for index, item in enumerate(items):
        item["index"] = index
        if paper_id(item):
            item["enem"] = pointed_item(item, papers, booklet, design.language)
            item["answer_key"] = item["enem"]["answer_key"] or "*"
    marker = Marker(design, items)
    roll = Roll.call(files)
    marked = settle([marker.mark(file) for file in files], roll, design.attempts)
    students, student, accounts = _students(marked, roll, where)
    item_of, correct, chosen = (_joined(marked, name) for name in ("item", "correct", "chosen"))

    # Listed items keep their order. The others are sorted, so that the order of rows and columns is nothing.
    answered = np.bincount(item_of, minlength=len(items)) > 0
    others = sorted((each for each in items[marker.listed :] if answered[each["index"]]), key=_natural_order)
    kept = items[: marker.listed] + others
    position = np.zeros(len(items), np.int32)
    position[[each["index"] for each in kept]] = np.arange(len(kept))
    is_mock = all("enem" in each for each in kept)
    options, recode = _options(marker, chosen, kept, SHEET_OPTIONS if is_mock else ())
    chosen = lookup(recode, chosen)
    answers = {"student": student, "item": position[item_of], "correct": correct}
    answers["chosen"] = pa.array(chosen.astype(np.int8), mask=chosen < 0)
    if marker.listed and others:
        marker.notes.append(f"{len(others):,} item(s) in the responses are not in the items file.")
    kind = "mock" if is_mock else "own"
    return Test(kind, _item_table(kept, where), students, pa.table(answers), options, accounts, marker.notes)


def past_paper(files: Sequence[ResponseFile], paper: PastExam, design: AssessmentDesign, where: str) -> Test:
    """Whole areas of one ENEM year. Whatever a pupil left out of an area that they sat is a blank."""
    roll, reader = Roll.call(files), SheetReader(paper, design)
    marked = settle([reader.mark(file) for file in files], roll, design.attempts)
    students, student, accounts = _students(marked, roll, where)
    area, place = np.divmod(_joined(marked, "item"), PLACES)
    said_booklet, code = np.divmod(_joined(marked, "chosen"), CODES)

    sat, sheet = np.unique(student.astype(np.int64) * len(AREAS) + area, return_inverse=True)
    pupil, sheet_area = np.divmod(sat, len(AREAS))
    booklet = np.zeros(sat.size, np.int16)
    booklet[sheet] = said_booklet
    if (booklet[sheet] != said_booklet).any():
        cause = "one pupil's rows for an area name different booklets or languages."
        raise InputError(where, cause, "Give all of them the same colour and language.")
    codes = np.full((sat.size, PLACES), SHEET_OPTIONS.index(BLANK), np.int8)
    codes[sheet, place] = code

    used, which = np.unique(booklet, return_inverse=True)
    booklets = [paper.assessment.booklets[index] for index in used]
    source_items, item = np.unique([each.items for each in booklets], return_inverse=True)
    item = item.reshape(-1, PLACES)[which]
    keys = paper.assessment.items.key[source_items][item]
    is_letter = codes < MARKED_WRONG
    answers = {
        "student": np.repeat(pupil, PLACES),
        "item": item.ravel(),
        "correct": np.where(is_letter, codes == keys, codes == MARKED_RIGHT).ravel(),
        "chosen": pa.array(codes.ravel(), mask=~is_letter.ravel()),
    }
    language = np.full(students.num_rows, -1, np.int8)
    np.maximum.at(language, pupil, np.array([each.language for each in booklets], np.int8)[which])
    sheets = {
        "student_id": students["student_id"].take(pupil),
        "area": pa.array(AREAS).take(sheet_area),
        "booklet": booklet,
        "chosen": pa.FixedSizeListArray.from_arrays(codes.ravel(), PLACES),
    }
    return Test(
        "mock",
        pa.Table.from_pylist([paper.items[index] for index in source_items], ITEM_SCHEMA),
        students.append_column("language", pa.array(language, mask=language < 0)),
        pa.table(answers),
        SHEET_OPTIONS,
        accounts,
        sheets=pa.table(sheets).filter(is_letter.all(axis=1)),
    )


def announced_paper(paper: PastExam, design: AssessmentDesign) -> Test:
    """A mock exam that nobody has sat yet."""
    items = [item for item in paper.items if item["area"] in paper.areas_in(design)]
    nobody = pa.table({"student_id": pa.array([], pa.string())})
    answers = pa.schema({"student": pa.int32(), "item": pa.int32(), "correct": pa.bool_()}).empty_table()
    return Test("mock", pa.Table.from_pylist(items, ITEM_SCHEMA), nobody, answers, SHEET_OPTIONS)


def _students(marked: Sequence[Marked], roll: Roll, where: str) -> tuple[pa.Table, np.ndarray, list[Account]]:
    """The students of the loaded rows, each answer's student among them, and the files' accounts."""
    loaded, accounts = [], []
    for each in marked:
        file, is_loaded = each.file, each.has_answer()
        if file.is_long:
            file.reject(~is_loaded, "no answer: the item was not presented", expected=True)
        else:
            # A wide row without answers is a pupil who was absent, or a line of a class list.
            is_loaded = ~file.is_rejected()
        loaded.append(is_loaded)
        accounts.append(file.tally.account(int(is_loaded.sum()) + file.tally.rows_read - file.rows.num_rows))
    if not any(each.row.size for each in marked):
        step = "Give it a column for each item, or the columns item_id and correct or answer."
        raise InputError(
            ", ".join(each.file.tally.name for each in marked) or where, "no answers were found.", step
        )
    is_present = np.zeros(len(roll.ids), bool)
    for of_rows, is_loaded in zip(roll.of_rows, loaded, strict=True):
        is_present[of_rows[is_loaded]] = True
    students = pa.table({"student_id": roll.ids, **groups([each.file for each in marked], roll, loaded)})
    number = np.cumsum(is_present, dtype=np.int32) - 1
    student = np.concatenate(
        [number[of_rows][each.row] for of_rows, each in zip(roll.of_rows, marked, strict=True)]
    )
    return students.filter(is_present), student, accounts


def _joined(marked: Sequence[Marked], name: str) -> np.ndarray:
    return np.concatenate([getattr(each, name) for each in marked])


def _options(
    marker: Marker, chosen: np.ndarray, items: list[Item], fixed: Sequence[str]
) -> tuple[list[str], list[int]]:
    """The options to publish, and each of the marker's among them. Free answers are only right or wrong."""
    used = np.bincount(chosen + 1, minlength=len(marker.options) + 1)[1:] > 0
    names = {name for name, code in marker.options.items() if used[code]}
    if names:
        names |= {each for item in items if not item.get("is_annulled") for each in keys_of(item)}
    options = [*fixed, *sorted(names - set(fixed))] if len(names) <= MAX_OPTIONS else [*fixed]
    return options, [options.index(name) if name in options else -1 for name in marker.options]


def _item_table(items: list[Item], where: str) -> pa.Table:
    """An area or a skill is the same in any case."""
    spellings: dict[tuple[str, str], str] = {("area", area.lower()): area for area in AREAS}
    rows: list[dict[str, Any]] = []
    for item in items:
        row = {name: item.get(name) for name in ("item_id", "a", "b", "c", "is_annulled")}
        for name in ("area", "skill"):
            row[name] = spellings.setdefault((name, key(item[name])), item[name]) if name in item else None
        row["area"] = row["area"] or GENERAL_AREA
        row["answer_key"] = None if item.get("is_annulled") else "|".join(keys_of(item)) or None
        if row["b"] is not None:
            row |= {"a": item.get("a", 1.0), "c": item.get("c", 0.0)}
        rows.append(item.get("enem", row))
    if len({row["item_id"] for row in rows}) < len(rows):
        raise InputError(
            where, "two of its items point at ENEM items with the same id.", "Remove one of them."
        )
    return pa.Table.from_pylist(rows, ITEM_SCHEMA)


def _natural_order(item: Item) -> list[str]:
    """Q2 comes before Q10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), item["item_id"]), item["item_id"]]
