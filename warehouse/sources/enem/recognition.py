"""Tell what the files in `inbox/enem/` are by their headers, and which year each belongs to."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.enem import layout
from warehouse.sources.enem.documentation import is_documentation
from warehouse.sources.files import cells
from warehouse.sources.files.source import GZIP, members
from warehouse.sources.files.table import InputTable, open_table
from warehouse.sources.inbox import InboxFile

ITEMS, ROWS, NO_ANSWERS = "items", "rows", "no answers"
# Reading a whole year only to learn its year would double the time of the load.
FULLY_READ_BYTES = 200_000_000
# Fewer rows than this with some other year are a slip, and are quarantined.
MIN_YEAR_SHARE = 0.01

Found = dict[str, Any]
"""One table: its `member` in a zip, its `kind`, the `years` of its rows and some `booklets` that it names."""


def open_file(file: InboxFile) -> InputTable:
    return open_table(file.path, file.name.removesuffix(f"/{file.member}"), file.member, layout.HEADER_MARKS)


def kind_of(table: InputTable) -> str | None:
    if any(layout.has_answers(table, area) for area in AREAS):
        return ROWS
    if table.find("CO_ITEM") or table.find("CO_POSICAO"):
        return ITEMS
    return NO_ANSWERS if table.find(*layout.STUDENT) else None


def look(file: InboxFile) -> list[Found]:
    """The ENEM tables in a file. Zipped or not, what is neither those nor documentation is refused."""
    if is_documentation(file):
        return []
    inside = (file.inside(member) for member in members(file.path, file.name))
    if tables := [each for each in inside if not is_documentation(each)]:
        return [_describe(each) for each in tables]
    raise _unrecognised(file)


def _describe(file: InboxFile) -> Found:
    if not (kind := kind_of(open_file(file))):
        raise _unrecognised(file)
    booklets = _booklets(open_file(file), kind)
    years = [] if kind == ITEMS else years_in(file, thorough=kind == ROWS)
    return {"member": file.member, "kind": kind, "years": years, "booklets": booklets}


def _unrecognised(file: InboxFile) -> InputError:
    return InputError(
        file.name,
        "it holds neither ENEM's student rows (TX_RESPOSTAS_*) nor its items (CO_ITEM).",
        "Put INEP's zip or its DADOS/*.csv here, as downloaded. Other tests go in inbox/assessments/NAME/.",
    )


def years_in(file: InboxFile, thorough: bool = True) -> list[int]:
    table = open_file(file)
    if not (column := table.find("NU_ANO")):
        year = layout.year_of_booklets(_booklets(table, ROWS)) or _year_in_name(file.name)
        return [year] if year else []
    counts: Counter[int | None] = Counter()
    for number, batch in enumerate(table.batches([column])):
        counts.update(
            {
                each["values"]: each["counts"]
                for each in pc.value_counts(cells.integers(batch[column])).to_pylist()
            }
        )
        if number == 0 and (not thorough or (len(counts) == 1 and _seems_all_of(file, next(iter(counts))))):
            break
    least = MIN_YEAR_SHARE * counts.total()
    return sorted(
        year for year, rows in counts.items() if year and layout.FIRST_YEAR <= year < 2100 and rows >= least
    )


def years_of_items(name: str, booklets: Sequence[int], sat: Mapping[int, set[int]]) -> list[int]:
    """The years that an item file serves, given the booklets that each year's student rows use."""
    using = [year for year, codes in sat.items() if not codes.isdisjoint(booklets)]
    named = _year_in_name(name)
    if named in using:
        return [named]
    year = layout.year_of_booklets(booklets)
    return using or [each for each in (year or named,) if each]


def _year_in_name(name: str) -> int | None:
    match = re.search(r"(?<!\d)20\d\d(?!\d)", PurePosixPath(name).name)
    return int(match[0]) if match and int(match[0]) >= layout.FIRST_YEAR else None


def _booklets(table: InputTable, kind: str) -> list[int]:
    names = (
        [["CO_PROVA", "ID_PROVA"]]
        if kind == ITEMS
        else [layout.of_area(layout.BOOKLET, area) for area in AREAS]
    )
    columns = [table.require(*each) for each in names if kind == ITEMS or table.find(*each)]
    batches = islice(table.batches(columns), 1) if columns else ()
    codes = {
        code
        for batch in batches
        for name in columns
        for code in cells.integers(batch[name]).unique().to_pylist()
    }
    return sorted(codes - {None})[:1000]


def _seems_all_of(file: InboxFile, year: int | None) -> bool:
    """Whether a large file may be taken to hold one year. Should that be wrong, loading refuses it."""
    size = file.signature[0]
    if size < FULLY_READ_BYTES:
        return False
    with file.path.open("rb") as stream:
        if file.member or stream.read(len(GZIP)) == GZIP:
            return True
        for part in range(1, 65):
            stream.seek(max(size * part // 64 - 8192, 0))
            if not all(str(year).encode() in line for line in stream.read(8192).splitlines()[1:-1]):
                return False
    return True
