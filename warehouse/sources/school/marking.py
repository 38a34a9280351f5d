"""Deciding what a school's cells mean, and marking them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import BLANK
from warehouse.sources.files import cells as cell_parsers
from warehouse.sources.files.header import key, squeezed
from warehouse.sources.files.spelling import number_readings
from warehouse.sources.school.cells import (
    Cells,
    Marked,
    ResponseFile,
    grid_cells,
    letters,
    long_cells,
    lookup,
    wide_cells,
)
from warehouse.sources.school.design import AssessmentDesign

Item = dict[str, Any]

WRONG, RIGHT, SKIPPED, UNREADABLE = 0, 1, 2, 3
_ANNULLED = ("X", "*", "ANNULLED", "ANULADA", "ANULADO", "VOID")


def option(text: str) -> str:
    """One spelling for a chosen option or a key: ' b)' is 'B', and '2,0' is '2'."""
    if len(numbers := set(number_readings(text).values())) == 1:
        return f"{numbers.pop():.15g}"
    return re.sub(r"^\(?(\w)[.)]$", r"\1", " ".join(text.upper().split()))


def keys_of(item: Item) -> list[str]:
    """The options that are right. 'A|C' accepts either."""
    return [option(each.strip()) for each in item.get("answer_key", "").split("|") if each.strip()]


@dataclass
class Marker:
    """Marks one file after another, and collects the items and options that they bring."""

    design: AssessmentDesign
    items: list[Item]  # those of items.* first
    options: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.listed = len(self.items)
        self._blanks = {BLANK, *map(option, self.design.blank)}
        self._absent = set(map(option, self.design.not_presented))

    def mark(self, file: ResponseFile) -> Marked:
        if file.is_long:
            parts = self._mark_long(file)
        elif file.sheets:
            parts = [self._mark(file, cells) for cells in self._sheet_cells(file)]
        else:
            parts = [self._mark(file, wide_cells(file))]
        empty = [np.empty(0, np.int32)] * 4
        row, item, outcome, chosen = (np.concatenate(arrays) for arrays in zip(empty, *parts, strict=True))
        marked = Marked(file, row, item, outcome == RIGHT, chosen)
        unreadable = outcome == UNREADABLE
        bad_rows, bad_items = row[unreadable], item[unreadable]
        marked = marked.where(outcome <= RIGHT)
        if file.is_long or file.sheets:
            marked = marked.without_rows(
                bad_rows, "an answer is not 0, 1 or a not_presented code, and has no key"
            )
        else:
            for index in np.unique(bad_items):
                reason = f"{self.items[index]['item_id']} is not 0, 1 or a not_presented code, and has no key"
                marked = marked.without_rows(bad_rows[bad_items == index], reason)
        return marked

    def _mark_long(self, file: ResponseFile) -> list[tuple[np.ndarray, ...]]:
        """Where a row has both, the chosen option is marked by the key; without a key, `correct` stands."""
        answers, marks = long_cells(file, "answer"), long_cells(file, "correct")
        if not answers.row.size or not marks.row.size:
            return [self._mark(file, marks, are_marks=True) if marks.row.size else self._mark(file, answers)]
        has_key = np.array([bool(keys_of(item)) for item in self._described(answers.labels)])
        answers = _some(answers, has_key[answers.label])
        marks = _some(marks, ~np.isin(marks.row, answers.row, kind="table"))
        return [self._mark(file, answers), self._mark(file, marks, are_marks=True)]

    def _sheet_cells(self, file: ResponseFile) -> Iterator[Cells]:
        """A string has one letter for each of the items that items.* lists, in that order."""
        texts = [BLANK if chr(code) in " _-" else chr(code) for code in range(128)]
        found, wrong_length = [], np.zeros(file.rows.num_rows, bool)
        for area, column in file.sheets.items():
            listed = self.items[: self.listed]
            labels = [item["item_id"] for item in listed if area in (None, item.get("area", "").upper())]
            if not labels:
                raise InputError(
                    file.tally.name,
                    "it holds answer strings, and nothing says which questions they answer.",
                    "Set enem_year and booklet in assessment.toml, or list the items in order in items.csv.",
                )
            strings = letters(file, column, [len(labels)])
            wrong_length[strings.pop(0)[0]] = True
            file.reject(wrong_length, f"the answer string does not have {len(labels)} letters")
            found += [grid_cells(rows, codes, labels, texts) for rows, codes in strings.values()]
        return (_some(cells, ~wrong_length[cells.row]) for cells in found)

    def _mark(self, file: ResponseFile, cells: Cells, are_marks: bool = False) -> tuple[np.ndarray, ...]:
        """Row, item, outcome and chosen option of each cell. Each distinct (label, text) is judged once."""
        width = max(len(cells.texts), 1)
        coded = pa.array(cells.label.astype(np.int64) * width + cells.value).dictionary_encode()
        pair = coded.indices.to_numpy()
        pairs = [divmod(each, width) for each in coded.dictionary.to_pylist()]
        spelt = [self._spelling(text) for text in cells.texts]
        seen: list[Counter[str]] = [Counter() for _ in cells.labels]
        for (label, value), count in zip(pairs, np.bincount(pair).tolist(), strict=True):
            if spelt[value] not in (None, BLANK):
                seen[label][spelt[value]] += count

        described = self._described(cells.labels)
        for item, answer_key in zip(described, file.shape.key_row, strict=False):
            if answer_key and not keys_of(item):
                item["answer_key"] = answer_key
        keys = [[] if are_marks else keys_of(item) for item in described]
        keys = keys if _are_options(file, keys, seen) else [[] for _ in keys]
        is_wide = not (file.is_long or file.sheets)
        kept = self._item_columns(file, described, keys, seen) if is_wide else [True] * len(described)
        if not is_wide and not are_marks:
            _require_keys(
                file, described, [not k and not _mostly_marks(s) for k, s in zip(keys, seen, strict=True)]
            )
        index = [self._index(item) if keep else -1 for item, keep in zip(described, kept, strict=True)]
        for item, right, chosen in zip(described, keys, seen, strict=True):
            if len(right) == 1 and right[0] in _ANNULLED and right[0] not in chosen:
                item["is_annulled"] = True

        outcomes, chosen_options = [], []
        for label, value in pairs:
            outcome, chosen_option = self._judge(spelt[value] if kept[label] else None, keys[label])
            outcomes.append(outcome)
            chosen_options.append(chosen_option)
        return cells.row, lookup(index, cells.label), lookup(outcomes, pair), lookup(chosen_options, pair)

    def _spelling(self, text: str) -> Any:
        """The option, BLANK, or None for an item that was not presented."""
        spelt = option(text)
        if spelt in self._blanks:
            return BLANK
        return None if spelt in self._absent or cell_parsers.is_missing(text) else spelt

    def _judge(self, spelt: str | None, right: list[str]) -> tuple[int, int]:
        if spelt is None:
            return SKIPPED, -1
        if right:
            return int(spelt in right), self.options.setdefault(spelt, len(self.options))
        if spelt == BLANK:
            # Among marks, a dot is how SAS and Stata write a missing value.
            return WRONG if self.design.blank else SKIPPED, -1
        mark = cell_parsers.boolean(spelt)
        return UNREADABLE if mark is None else int(mark), -1

    def _described(self, labels: list[str]) -> list[Item]:
        """The known item of each label, also when a header spells it in another case; else a new one."""
        exact = {item["item_id"]: item for item in self.items}
        taken = set(labels)
        loose = {key(item_id): item for item_id, item in exact.items() if item_id not in taken}
        return [exact.get(label) or loose.pop(key(label), None) or {"item_id": label} for label in labels]

    def _index(self, item: Item) -> int:
        if "index" not in item:
            item["index"] = len(self.items)
            self.items.append(item)
        return item["index"]

    def _item_columns(
        self, file: ResponseFile, described: list[Item], keys: list[list[str]], seen: list[Counter[str]]
    ) -> list[bool]:
        """Which of a wide file's columns are items: those that are listed, and those that hold marks."""
        ignored = set(map(squeezed, self.design.ignore_columns))
        wanted = [squeezed(item["item_id"]) not in ignored for item in described]
        listed = [item.get("index", self.listed) < self.listed for item in described]
        options = {spelt for right, chosen in zip(keys, seen, strict=True) if right for spelt in chosen}
        options |= set("ABCDE") if options & set("ABCDE") else set()
        has_digits = any("1" in chosen for chosen in seen)
        kept, unkeyed = [], []
        for is_wanted, is_listed, right, chosen in zip(wanted, listed, keys, seen, strict=True):
            # Beside columns of 0 and 1, a column of yes and no says something else about the student.
            is_marks = _mostly_marks(chosen) and (
                is_listed or not has_digits or bool({"0", "1"} & set(chosen))
            )
            if options and not right:
                like_options = sum(chosen[spelt] for spelt in options) > 0.9 * chosen.total()
                is_marks = is_marks and is_listed and ("0" in chosen or not like_options)
            else:
                like_options = bool(chosen) and max(map(len, chosen)) == 1
            kept.append(is_wanted and bool(right or (is_marks and (chosen or is_listed))))
            unkeyed.append(is_wanted and not kept[-1] and (like_options or is_listed))
        if options or sum(unkeyed) > sum(kept) or any(a and b for a, b in zip(unkeyed, listed, strict=True)):
            _require_keys(file, described, unkeyed)
        left_out = [
            item["item_id"]
            for item, is_wanted, keep, chosen in zip(described, wanted, kept, seen, strict=True)
            if is_wanted and chosen and not keep
        ]
        left_out += [title for title in file.shape.free_text if squeezed(title) not in ignored]
        if left_out:
            self.notes.append(
                f"These columns hold no answers that can be marked, and were left out: {_few(left_out)}."
            )
        return kept


def _are_options(file: ResponseFile, keys: list[list[str]], seen: list[Counter[str]]) -> bool:
    """False when a file is marked already, though its items have keys."""
    right = {spelt for each in keys for spelt in each} - set(_ANNULLED)
    chosen = sum((counts for each, counts in zip(keys, seen, strict=True) if each), Counter())
    if not right or not chosen:
        return True
    marks = sum(count for spelt, count in chosen.items() if _is_mark(spelt))
    keys_are_marks = all(cell_parsers.boolean(spelt) is not None for spelt in right)
    numbered = {spelt.isdigit() for spelt in right}
    could_be_options = (keys_are_marks and right <= set(chosen)) or (
        True in numbered and set(chosen) == {"1"}
    )
    if marks > 0.95 * chosen.total() and not could_be_options:
        return False
    if not numbered & {spelt.isdigit() for spelt in chosen}:
        raise InputError(
            file.tally.name,
            "of its answers and the key, one has letters and the other numbers.",
            "Write the answers and the answer_key column in the same way.",
        )
    return True


def _is_mark(spelt: str) -> bool:
    """A single letter such as V or F is more likely a chosen option than a mark."""
    return (len(spelt) > 1 or spelt.isdigit()) and cell_parsers.boolean(spelt) is not None


def _mostly_marks(chosen: Counter[str]) -> bool:
    return 2 * sum(count for spelt, count in chosen.items() if _is_mark(spelt)) >= chosen.total()


def _require_keys(file: ResponseFile, described: list[Item], unkeyed: list[bool]) -> None:
    if any(unkeyed):
        names = [item["item_id"] for item, lacks in zip(described, unkeyed, strict=True) if lacks]
        raise InputError(
            file.tally.name,
            f"the answers to {_few(names)} are not 0 or 1, and there is no key to mark them with.",
            "Give each an answer_key in items.csv. List columns that are not items under ignore_columns "
            "in assessment.toml.",
        )


def _few(names: list[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:5])
    return shown if len(names) <= 5 else f"{shown} and {len(names) - 5} more"


def _some(cells: Cells, kept: np.ndarray) -> Cells:
    return Cells(cells.row[kept], cells.label[kept], cells.value[kept], cells.labels, cells.texts)
