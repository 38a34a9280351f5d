"""What INEP's columns are called, and which year a booklet belongs to."""

import re
from collections import Counter
from collections.abc import Iterable

from warehouse.sources.files.table import InputTable

FIRST_YEAR = 2009
DISAGREEMENT = "Correct one of them or take the new one out. To replace a loaded file, use that file's name."
WHERE_TO_PUT = "(in INEP's zip, under DADOS/) in inbox/enem/ and run again."

# The current name comes first. The others are those of the releases that INEP made before 2015.
STUDENT = ("NU_INSCRICAO", "NU_SEQUENCIAL")
PRESENCE = ("TP_PRESENCA_{}", "IN_PRESENCA_{}")
BOOKLET = ("CO_PROVA_{}", "ID_PROVA_{}")
ANSWERS = ("TX_RESPOSTAS_{}",)
KEY = ("TX_GABARITO_{}", "DS_GABARITO_{}", "GABARITO_{}")
SCORE = ("NU_NOTA_{}", "NU_NT_{}", "NOTA_{}")
HEADER_MARKS = ("nu_inscricao", "nu_sequencial", "co_item")

# CO_PROVA runs on from year to year, so it dates an item file, which has no column for the year.
BOOKLET_CODES = {
    2009: range(49, 85),
    2010: range(85, 117),
    2011: range(117, 137),
    2012: range(137, 167),
    2013: range(167, 195),
    2014: range(195, 231),
    2015: range(231, 291),
    2016: range(291, 391),
    2017: range(391, 447),
    2018: range(447, 503),
    2019: range(503, 567),
    2020: range(567, 879),
    2021: range(879, 1055),
    2022: range(1055, 1191),
    2023: range(1191, 1319),
    2024: range(1319, 1447),
    2025: range(1447, 1635),  # from 1583 on, Belém's: the item file has those booklets under other codes
}
# An area's regular sitting holds its lowest code from this one on. In 2024 the reapplication came first.
REGULAR_FROM = {year: codes.start for year, codes in BOOKLET_CODES.items()} | {2024: 1383}
# INEP published no items for the first four, and two sets of items under each of the others.
NEVER_SCORABLE = frozenset((81, 82, 83, 84, 187, 188, 189, 190))


def of_area(names: tuple[str, ...], area: str) -> list[str]:
    return [name.format(area) for name in names]


def has_answers(table: InputTable, area: str) -> bool:
    return table.find(*of_area(ANSWERS, area)) is not None


def year_of_booklets(codes: Iterable[int]) -> int | None:
    """The year that most of these codes belong to."""
    years = Counter(next((y for y, known in BOOKLET_CODES.items() if code in known), None) for code in codes)
    return years.most_common(1)[0][0] if years else None


def dataset_name(year: int) -> str:
    return f"enem-{year}"


def is_enem(dataset: str) -> bool:
    return re.fullmatch(r"enem-\d{4}", dataset) is not None
