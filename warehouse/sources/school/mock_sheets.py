"""A class's answers to a past ENEM paper, as answer strings or by question number."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import AREAS, BLANK, PLACES, SHEET_OPTIONS
from warehouse.sources.files.cells import boolean, is_missing
from warehouse.sources.files.header import key
from warehouse.sources.school.cells import Marked, ResponseFile, letters, long_cells, lookup, wide_cells
from warehouse.sources.school.design import AssessmentDesign, language_code
from warehouse.sources.school.marking import option
from warehouse.sources.school.mock_papers import PastExam

# A place on a sheet holds an index into SHEET_OPTIONS, or one of these.
MARKED_WRONG, MARKED_RIGHT, NOT_SHOWN, UNREADABLE, EMPTY = range(len(SHEET_OPTIONS), len(SHEET_OPTIONS) + 5)
CODES = 16
LANGUAGE_PLACES = 5
_NUMBERED = re.compile(rf"(?:({'|'.join(AREAS).lower()})_?)?(?:q|questao|question|item|n)?_?(\d{{1,3}})")


@dataclass
class Part:
    """Some rows' sheets for one area."""

    area: int
    rows: np.ndarray  # (sheets,)
    codes: np.ndarray  # (sheets, places)
    language: np.ndarray | None = None  # (sheets,) where the string itself shows it


class SheetReader:
    """Gives `Marked` whose item is area * PLACES + place, and whose chosen is booklet * CODES + the mark."""

    def __init__(self, paper: PastExam, design: AssessmentDesign) -> None:
        self.paper, self.design = paper, design
        self._blanks = {BLANK, "-", "_", "", *map(option, design.blank)}

    def mark(self, file: ResponseFile) -> Marked:
        is_bad = np.zeros(file.rows.num_rows, bool)

        def reject(rows: np.ndarray, reason: str) -> None:
            file.reject(rows, reason)
            is_bad[rows] = True

        found: list[tuple[np.ndarray, ...]] = [(np.empty(0, np.int32),) * 3]
        for part in list(self._strings(file, is_bad) if file.sheets else self._numbered(file)):
            area = AREAS[part.area]
            language = self._languages(file, part)
            if part.language is not None:
                part.codes = _without_other_language(part.codes, language)
            unreadable = ((part.codes == UNREADABLE) | (part.codes == NOT_SHOWN)).any(axis=1)
            reject(part.rows[unreadable], f"an answer in {area} is not A to E, . for blank or * for double")
            if self.paper.needs_language(area):
                reject(part.rows[language < 0], "no language, English or Spanish, here or in assessment.toml")
            booklet = self._booklets(file, part, language)
            reject(part.rows[booklet < 0], f"the {area} booklet is none of {self.paper.choices(area)}")
            sheet, place = np.nonzero(part.codes != EMPTY)
            found.append(
                (
                    part.rows[sheet],
                    part.area * PLACES + place,
                    booklet[sheet] * CODES + part.codes[sheet, place],
                )
            )
        row, item, chosen = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        return Marked(file, row, item, np.zeros(row.size, bool), chosen).where(~is_bad[row])

    def _code(self, text: str) -> int:
        spelt = option(text)
        if spelt in self._blanks or is_missing(text):
            return SHEET_OPTIONS.index(BLANK)
        if spelt in SHEET_OPTIONS or re.fullmatch(r"[A-E]([ ,;/]*[A-E])+", spelt):
            return SHEET_OPTIONS.index(spelt if spelt in SHEET_OPTIONS else "*")
        mark = boolean(spelt) if len(spelt) > 1 or spelt.isdigit() else None
        return NOT_SHOWN if spelt == "9" else UNREADABLE if mark is None else MARKED_WRONG + mark

    def _strings(self, file: ResponseFile, is_bad: np.ndarray) -> Iterator[Part]:
        """A string covers the area in its title, else its row's, else assessment.toml's, else all four."""
        by_letter = np.array([self._code(chr(letter)) for letter in range(128)], np.uint8)
        for titled, column in file.sheets.items():
            for areas, among in [((titled,), None)] if titled else self._rows_by_areas(file):
                length = PLACES * len(areas)
                strings = letters(file, column, [length, length + LANGUAGE_PLACES * ("LC" in areas)])
                for size, (rows, text) in strings.items():
                    mine = slice(None) if among is None else among[rows]
                    if size:
                        yield from _split(areas, rows[mine], by_letter[text[mine]])
                    else:
                        hint = (
                            "" if len(areas) < len(AREAS) or self.design.areas else ", and no area is named"
                        )
                        file.reject(rows[mine], f"the answer string does not have {length} letters{hint}")
                        is_bad[rows[mine]] = True

    def _rows_by_areas(self, file: ResponseFile) -> list[tuple[Sequence[str], np.ndarray | None]]:
        codes, texts = file.coded("area")
        named = lookup([AREAS.index(text.upper()) if text.upper() in AREAS else -1 for text in texts], codes)
        codes, texts = file.coded("booklet")
        by_code = [AREAS.index(area) if (area := self.paper.area_of(text)) else -1 for text in texts]
        named = np.where(named < 0, lookup(by_code, codes), named)
        otherwise = self.paper.areas_in(self.design)
        if (named < 0).all():
            return [(otherwise, None)]
        return [(otherwise if area < 0 else (AREAS[area],), named == area) for area in np.unique(named)]

    def _numbered(self, file: ResponseFile) -> Iterator[Part]:
        """Columns, or a long file's item ids, are question numbers. An empty cell is a blank."""
        marks = "answer" if "answer" in file.rows.column_names else "correct"
        cells = long_cells(file, marks) if file.is_long else wide_cells(file)
        code = lookup([self._code(text) for text in cells.texts], cells.value)
        for areas, among in self._rows_by_areas(file):
            mine = np.ones(cells.row.size, bool) if among is None else among[cells.row]
            slots = self._slots(file, cells.labels, areas, np.unique(cells.label[mine]))
            slot = np.where(mine, lookup(slots, cells.label), -1)
            if file.is_long:
                file.reject(cells.row[mine & (slot < 0)], "item_id is not a question number")
            for area in np.unique(slot[slot >= 0] // PLACES).tolist():
                here = slot // PLACES == area
                columns = sum(each // PLACES == area for each in slots)
                if not file.is_long and columns != PLACES:
                    cause = f"it has {columns} columns for {AREAS[area]}, which has {PLACES} questions."
                    raise InputError(
                        file.tally.name,
                        cause,
                        "Give each question a column, or list the ones used in items.csv.",
                    )
                rows, sheet = np.unique(cells.row[here], return_inverse=True)
                codes = np.full(
                    (rows.size, PLACES), EMPTY if file.is_long else SHEET_OPTIONS.index(BLANK), np.uint8
                )
                codes[sheet, slot[here] % PLACES] = code[here]
                yield Part(area, rows, codes)

    def _slots(
        self, file: ResponseFile, labels: list[str], areas: Sequence[str], used: np.ndarray
    ) -> list[int]:
        """Each label's area * PLACES + place, or -1. Numbers are as printed, or count through `areas`."""
        matches = [_NUMBERED.fullmatch(key(label)) for label in labels]
        matches = [
            match if match and 1 <= int(match[2]) <= len(AREAS) * PLACES else None for match in matches
        ]
        bare = {int(match[2]) for at in used if (match := matches[at]) and not match[1]}
        printed = self.paper.printed_areas
        if len(areas) == len(AREAS) and not self.design.areas and bare and max(bare) <= 2 * PLACES:
            raise InputError(
                file.tally.name,
                f"its questions are numbered up to {max(bare)}, which does not say which areas they are.",
                'Add a line such as areas = ["CN", "MT"] to assessment.toml.',
            )
        order = printed if all(printed[(number - 1) // PLACES] in areas for number in bare) else areas
        slots = []
        for match in matches:
            block, place = divmod(int(match[2]) - 1, PLACES) if match else (len(order), 0)
            area = match[1].upper() if match and match[1] else order[block] if block < len(order) else None
            slots.append(AREAS.index(area) * PLACES + place if area else -1)
        return slots

    def _languages(self, file: ResponseFile, part: Part) -> np.ndarray:
        """(sheets,) as the string shows, else as the row says, else as assessment.toml does; else -1."""
        codes, texts = file.coded("language")
        said = [language_code(text) for text in (*texts, self.design.language or "")]
        language = np.array([-1 if each is None else each for each in said])[codes[part.rows]]
        return language if part.language is None else np.where(part.language >= 0, part.language, language)

    def _booklets(self, file: ResponseFile, part: Part, language: np.ndarray) -> np.ndarray:
        area = AREAS[part.area]
        column = f"booklet_{area.lower()}"
        codes, texts = file.coded(column if column in file.rows.column_names else "booklet")
        default = self.paper.booklets_in(self.design).get(area)
        if not texts and default is None:
            raise InputError(
                file.tally.name,
                f"nothing says which booklet its {area} answers are for.",
                f"Set booklet in assessment.toml, or add a colour column. "
                f"The choices are {self.paper.choices(area)}.",
            )
        booklet = np.full(part.rows.size, -1)
        for code, each in set(zip(codes[part.rows].tolist(), language.tolist(), strict=True)):
            name = [*texts, default][code]
            if name and (index := self.paper.booklet(area, name, each)) is not None:
                booklet[(codes[part.rows] == code) & (language == each)] = index
        return booklet


def _split(areas: Sequence[str], rows: np.ndarray, codes: np.ndarray) -> Iterator[Part]:
    """One string into its areas. LC may have both languages' places, with 99999 in the unused ones."""
    spare, start = codes.shape[1] - PLACES * len(areas), 0
    for area in areas:
        width = PLACES + spare * (area == "LC")
        part = Part(AREAS.index(area), rows, codes[:, start : start + width])
        if width > PLACES:
            blocks = part.codes[:, : 2 * LANGUAGE_PLACES].reshape(-1, 2, LANGUAGE_PLACES)
            no_english, no_spanish = (blocks == NOT_SHOWN).all(axis=2).T
            part.language = np.where(no_english == no_spanish, -1, no_english)
        start += width
        yield part


def _without_other_language(codes: np.ndarray, language: np.ndarray) -> np.ndarray:
    english, spanish, common = np.split(codes, [LANGUAGE_PLACES, 2 * LANGUAGE_PLACES], axis=1)
    return np.hstack([np.where(language[:, None] == 1, spanish, english), common])
