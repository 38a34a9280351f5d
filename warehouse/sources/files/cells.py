"""Columns of text as numbers, flags, times, labels and ids.

Each parser gives null for a cell that is empty or unreadable, and parses each distinct text once.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import spelling
from warehouse.sources.files.header import key as key
from warehouse.sources.files.layout import text_bytes
from warehouse.sources.files.table import LINE, InputTable

Column: TypeAlias = pa.Array | pa.ChunkedArray
Rows: TypeAlias = pa.RecordBatch | pa.Table
Way = TypeVar("Way")

_MISSING = frozenset(
    {"na", "n/a", "#n/a", "#n/d", "n/d", "nan", "null", "none", "<na>", "\\n", "-", "–", "—"}
)
_YES = ("1", "true", "t", "yes", "y", "sim", "s", "verdadeiro", "v", "correct", "right", "certo", "correto")
_NO = ("0", "false", "f", "no", "n", "nao", "falso", "incorrect", "wrong", "errado", "incorreto")
_BOOLEANS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
# Three zeros after the mark could be a thousand.
_INTEGER = re.compile(r"([+-]?\d{1,18})(?:[.,](?:0{1,2}|0{4,}))?", re.ASCII)
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:[ T,]+(?P<clock>\d\d?[:h]\d\d.*))?$"


def is_missing(text: str) -> bool:
    """Whether a cell says that it has no value, as NA, NULL or a dash does."""
    return text.casefold() in _MISSING


def missing(column: Column) -> pa.Array:
    """True where a cell is empty or says that it has no value."""
    return pc.fill_null(each_distinct(column, is_missing, pa.bool_()), True)


def numbers(table: InputTable, rows: Rows, name: str) -> pa.Array:
    """Floats. '1,234' is read by the decimal mark of its column, else of its file, else refused."""
    column = _whole(rows[name])
    if table.decimal_mark == ".":
        with suppress(pa.ArrowInvalid):
            values = column.cast(pa.float64())
            return pc.if_else(pc.is_finite(values), values, None)
    coded = column.dictionary_encode()
    readings = [spelling.number_readings(text) for text in coded.dictionary.to_pylist()]
    values, mark, unclear = _settle(readings, table.decimal_mark)
    if unclear is not None:
        text = coded.dictionary[unclear].as_py()
        raise InputError(
            table.name,
            f"line {_first_line(rows, coded, unclear):,} has {text} under {table.titles.get(name, name)}, "
            f"which could be {readings[unclear]['.']:g} or {readings[unclear][',']:g}.",
            "Write the column without thousands marks and with one more decimal, or save the file as xlsx.",
        )
    table.decimal_mark = table.decimal_mark or mark
    return pa.array(values, pa.float64()).take(coded.indices)


def integers(column: Column) -> pa.Array:
    """Whole numbers, also when written 1.0 or 1,0."""
    column = _whole(column)
    if text_bytes(column).max(initial=0) <= ord("9"):  # Arrow would read 0x1F too
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return each_distinct(column, integer, pa.int64())


def integer(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return int(match[1]) if match else None


def booleans(column: Column) -> pa.Array:
    return each_distinct(column, boolean, pa.bool_())


def boolean(text: str) -> bool | None:
    """0 and 1, or yes and no in English or Portuguese."""
    if text[:1].isalpha():
        return _BOOLEANS.get(key(text))
    values = set(spelling.number_readings(text).values())
    return True if 1 in values else False if 0 in values else None


def timestamps(table: InputTable, rows: Rows, name: str) -> pa.Array:
    """Times, in UTC where an offset is given. 01/02/2024 is read as 1,234 is by `numbers`."""
    column = _whole(rows[name])
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return column.cast(kind).cast(pa.timestamp("us"))
    with suppress(pa.ArrowInvalid):
        count = column.cast(pa.int64())
        low, high = (bound.as_py() for bound in pc.min_max(count).values())
        for unit, start in (("s", 10**9), ("ms", 10**12)):  # Unix time, from 2001 to 2096
            if start <= low and high < 4 * start:
                return count.cast(pa.timestamp(unit)).cast(pa.timestamp("us"))
    coded, readings, clock = _days_and_clock(column)
    days, table.day_first, unclear = _settle(readings, table.day_first)
    if unclear is not None:
        raise InputError(
            table.name,
            f"the date on line {_first_line(rows, coded, unclear):,} under {table.titles.get(name, name)} "
            f"could be {readings[unclear][True].date()} or {readings[unclear][False].date()}.",
            "Write dates as year-month-day, or save the file as xlsx.",
        )
    return pc.add(pa.array(days, pa.timestamp("us")).take(coded.indices), clock)


def timestamps_either_way(column: Column) -> list[pa.Array]:
    """With the day first, and with the month first. A date that has one reading has it in both."""
    coded, readings, clock = _days_and_clock(_whole(column))
    ways = ([each.get(way, next(iter(each.values()), None)) for each in readings] for way in (True, False))
    return [pc.add(pa.array(days, pa.timestamp("us")).take(coded.indices), clock) for days in ways]


def _days_and_clock(column: pa.Array) -> tuple[pa.DictionaryArray, list[dict[Any, Any]], pa.Array]:
    parts = pc.extract_regex(column, _DAY_AND_CLOCK)
    coded = pc.struct_field(parts, "day").dictionary_encode()
    readings = [spelling.date_readings(text) for text in coded.dictionary.to_pylist()]
    return (
        coded,
        readings,
        each_distinct(pc.struct_field(parts, "clock"), spelling.time_of_day, pa.duration("us")),
    )


def labels(column: Column) -> pa.Array:
    """Labels as keys, so that their case, accents and spacing do not matter."""
    return each_distinct(column, key, pa.string())


def ids(column: Column) -> pa.Array:
    """Ids exactly as written, but for what spreadsheets do to numbers.

    12.0 is 12, unless the column also has ids such as 12.1. 1.8E+11 has lost its digits, and is null.
    """
    column = _whole(column)
    raw = text_bytes(column)
    if not ((raw == ord(".")) | (raw == ord(",")) | (raw == ord("+"))).any():
        return column
    column = pc.if_else(pc.match_substring_regex(column, r"^\d([.,]\d+)?[eE]\+\d+$"), None, column)
    if pc.match_substring_regex(column, r"^\d+[.,]\d*[1-9]\d*$").true_count:
        return column
    return pc.replace_substring_regex(column, r"^(\d+)[.,]00?$", r"\1")


def each_distinct(column: Column, parse: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    coded = _whole(column).dictionary_encode()
    return pa.array([parse(text) for text in coded.dictionary.to_pylist()], kind).take(coded.indices)


def _settle(readings: list[dict[Way, Any]], default: Way | None) -> tuple[list[Any], Way | None, int | None]:
    """Choose among each text's readings, by the way that the texts with one reading are written.

    Gives the values, that way, and the first text that stays unclear.
    """
    shown = {way for reading in readings if len(reading) == 1 for way in reading}
    way = default if not shown else shown.pop() if len(shown) == 1 else None
    values = []
    for at, reading in enumerate(readings):
        choices = set(reading.values())
        if len(choices) > 1 and way is None:
            return [], None, at
        values.append(reading[way] if way is not None and way in reading else next(iter(choices), None))
    return values, way, None


def _first_line(rows: Rows, coded: pa.DictionaryArray, code: int) -> int:
    return rows[LINE][pc.index(coded.indices, code).as_py()].as_py()


def _whole(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
