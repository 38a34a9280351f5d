"""Finding the ENEM booklets and items that a mock exam names."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pyarrow.parquet as pq

from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Booklet
from warehouse.schema.exams.sheets import AREAS, PLACES
from warehouse.sources.files.cells import integer
from warehouse.sources.files.header import key
from warehouse.sources.school.design import AssessmentDesign, enem_id, language_code

# Each colour by the stem that its Portuguese forms share, and its English names.
_COLOURS = {
    "azul": ("blue",),
    "amarel": ("yellow",),
    "branc": ("white",),
    "rosa": ("pink",),
    "cinz": ("grey", "gray"),
    "verde": ("green",),
    "laranja": ("orange",),
    "rox": ("purple",),
}


def colour_of(text: str) -> str:
    """One name for 'Amarela', 'AMARELO', 'yellow' and 'caderno 2 amarelo'."""
    words = key(text).split("_")
    stems = (stem for stem, names in _COLOURS.items() if any(w.startswith(stem) or w in names for w in words))
    return next(stems, key(text))


class PastExam:
    """One ENEM year. `where` names the file that asks for it."""

    def __init__(self, years: Mapping[str, Assessment], assessment_id: str, where: str) -> None:
        self.assessment_id, self.year, self.where = assessment_id, int(assessment_id[-4:]), where
        if assessment_id not in years:
            raise InputError(
                where,
                f"it names the ENEM of {self.year}, whose item file is not loaded.",
                f"Put ITENS_PROVA_{self.year}.csv in inbox/enem/ and run again.",
            )
        self.assessment = years[assessment_id]

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        rows = pq.read_table(self.assessment.folder / "items.parquet", partitioning=None).to_pylist()
        return [row | {"source_assessment_id": self.assessment_id} for row in rows]

    @property
    def printed_areas(self) -> tuple[str, ...]:
        """The areas that questions 1 to 180 run through."""
        if self.year == 2009:
            return "CN", "CH", "LC", "MT"
        return ("CH", "CN", "LC", "MT") if self.year < 2017 else ("LC", "CH", "CN", "MT")

    def booklet(self, area: str, name: str, language: int) -> int | None:
        """Index of the booklet with this code, or of the regular sitting's with this colour."""
        code, colour = integer(name), colour_of(name)
        fitting = {
            index: each
            for index, each in enumerate(self.assessment.booklets)
            if each.area == area
            and each.language in (-1, language)
            and len(each.items) == PLACES
            and (
                each.code == code
                if code is not None
                else colour_of(each.colour) == colour and each.sitting <= 0
            )
        }
        if not fitting:
            return None
        # Enlarged, adapted and digital booklets reuse a colour, under a higher code than the ordinary one.
        index, best = min(fitting.items(), key=lambda entry: entry[1].code)
        if best.sitting < 0 and len({each.items.tobytes() for each in fitting.values()}) > 1:
            raise InputError(
                self.where,
                f"several sittings of {self.year} have a {best.colour} booklet for {area}, and without that "
                "year's microdata it is not known which was the regular one.",
                f"Name the booklet by its code ({_codes(list(fitting.values()))}), or add the microdata.",
            )
        return index

    def area_of(self, name: str) -> str | None:
        """A booklet's code tells its area. A colour does not."""
        code = integer(name)
        return next((each.area for each in self.assessment.booklets if each.code == code), None)

    def booklets_in(self, design: AssessmentDesign) -> dict[str, str]:
        """The booklet that assessment.toml names for each area, in printed order."""
        if isinstance(design.booklet, dict):
            named = {str(area): name for area, name in design.booklet.items()}
        else:
            names = [design.booklet] if isinstance(design.booklet, str) else design.booklet or ()
            if len(names) > 1 and not all(map(self.area_of, names)):
                cause = f"the list under booklet has something that is no booklet code of {self.year}."
                raise InputError(self.where, cause, 'Give colours by area, as in booklet = {CN = "blue"}.')
            named = {area: name for name in names for area in AREAS if self.area_of(name) in (None, area)}
        return {area: named[area] for area in self.printed_areas if area in named}

    def areas_in(self, design: AssessmentDesign) -> tuple[str, ...]:
        """The areas that assessment.toml names, or names booklets for; else all four."""
        return design.areas or tuple(self.booklets_in(design)) or self.printed_areas

    def choices(self, area: str) -> str:
        """The booklets that a message can offer."""
        regular = [each for each in self.assessment.booklets if each.area == area and each.sitting <= 0]
        return ", ".join(dict.fromkeys(each.colour.lower() for each in regular))

    def needs_language(self, area: str) -> bool:
        return any(each.area == area and each.language >= 0 for each in self.assessment.booklets)


def pointed_item(
    item: dict[str, Any],
    papers: Mapping[str, PastExam],
    default_booklet: str | None,
    default_language: str | None,
) -> dict[str, Any]:
    """The ENEM item that a row of items.* points at: by INEP's id, or by booklet and printed number."""
    paper = papers[paper_id(item)]
    name, number = item.get("booklet", default_booklet), integer(item.get("number", ""))
    if "enem_item" not in item and name and number and 1 <= number <= 4 * PLACES:
        area = item.get("area", "").upper()
        area = area if area in paper.printed_areas else paper.printed_areas[(number - 1) // PLACES]
        language = language_code(item.get("language", default_language or ""))
        place = (number - 1) % PLACES
        # Only the first five questions of LC depend on the language.
        index = paper.booklet(area, name, language if language is not None else -1 if place < 5 else 0)
        found = [] if index is None else [paper.items[paper.assessment.booklets[index].items[place]]]
    else:
        found = [each for each in paper.items if each["item_id"] == item.get("enem_item", item["item_id"])]
    if not found:
        raise InputError(
            paper.where,
            f"item {item['item_id']} points at no question of the ENEM of {paper.year}.",
            "Give it INEP's CO_ITEM as enem_item, or a booklet and number (and a language for LC 1 to 5).",
        )
    return found[0]


def paper_id(item: Mapping[str, Any]) -> str:
    """The year that a row of items.* points at, or ''."""
    return enem_id(item.get("enem_year", "")) or ""


def _codes(booklets: list[Booklet]) -> str:
    return ", ".join(str(code) for code in sorted({each.code for each in booklets}))
