"""INEP's item file: one row for each item in each booklet."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.enem.layout import DISAGREEMENT
from warehouse.sources.files import cells
from warehouse.sources.files.account import Account
from warehouse.sources.files.table import InputTable
from warehouse.store.workspace import write_json

FILE = "printed.json"
ANNULLED = "X"
MAX_ROWS = 200_000
# Years differ on whether the colour agrees with "prova" or with "caderno".
_COLOURS = {"Amarelo": "Amarela", "Branco": "Branca", "Roxo": "Roxa"}

Curve = tuple[float, ...]


@dataclass(frozen=True)
class Printed:
    """An item as one booklet holds it."""

    area: str
    booklet: int
    position: int
    item_id: str | None
    key: str
    skill: str | None
    is_abandoned: bool
    curve: Curve | None
    colour: str | None
    language: int | None
    version: int | None  # 2020's digital booklets order the common items differently for each language


def read_item_file(table: InputTable) -> tuple[list[Printed], Account]:
    rows = table.read()
    if len(rows) > MAX_ROWS:
        raise InputError(
            table.name, f"it has more than {MAX_ROWS:,} rows.", "Put each year's items in its own file."
        )

    def optional(name: str) -> pa.Array:
        column = table.find(name)
        return rows[column] if column else pa.nulls(len(rows), pa.string())

    def text(column: pa.Array) -> pa.Array:
        # These ids are whole numbers, which a spreadsheet may have given a thousands mark.
        column = pc.replace_substring_regex(column, r"^(\d{1,3})[.,](\d{3})$", r"\1\2")
        return pc.if_else(cells.missing(column), None, cells.ids(column))

    names = ["NU_PARAM_A", "NU_PARAM_B", "NU_PARAM_C"]
    given = [table.require(name) for name in names] if any(map(table.find, names)) else []
    parameters = [cells.numbers(table, rows, name) for name in given]
    curves = zip(*(each.to_pylist() for each in parameters), strict=True) if given else [(None,)] * len(rows)
    columns = {
        "area": pc.utf8_upper(rows[table.require("SG_AREA")]),
        "booklet": cells.integers(rows[table.require("CO_PROVA", "ID_PROVA")]),
        "position": cells.integers(rows[table.require("CO_POSICAO")]),
        "item_id": text(rows[table.require("CO_ITEM")]),
        "key": pc.utf8_upper(rows[table.require("TX_GABARITO")]),
        "skill": text(optional("CO_HABILIDADE")),
        "is_abandoned": cells.booleans(optional("IN_ITEM_ABAN")).fill_null(False),
        "curve": pa.array([None if None in curve else curve for curve in curves], pa.list_(pa.float64())),
        "colour": cells.each_distinct(
            optional("TX_COR"), lambda name: _COLOURS.get(name.title(), name.title()), pa.string()
        ),
        "language": cells.integers(optional("TP_LINGUA")),
        "version": cells.integers(optional("TP_VERSAO_DIGITAL")),
    }
    for name, values in columns.items():
        rows = rows.append_column(f"_{name}", values)
    for name, values in zip(given, parameters, strict=True):
        rows = rows.append_column(f"_{name}", pc.or_(values.is_valid(), cells.missing(rows[name])))
    for name in given:
        rows = table.keep(rows, rows[f"_{name}"], f"{name.upper()} is not a number")
    rows = table.keep(rows, pc.is_in(rows["_area"], pa.array(AREAS)), "SG_AREA is not CN, CH, LC or MT")
    rows = table.keep(rows, pc.less(pc.abs(rows["_booklet"]), 2**31), "CO_PROVA is not a booklet's code")
    rows = table.keep(rows, rows["_position"].is_valid(), "CO_POSICAO is not a number")
    rows = table.keep(
        rows, pc.is_in(rows["_key"], pa.array([*"ABCDE", ANNULLED])), "TX_GABARITO is not A to E, or X"
    )
    rows = table.keep(rows, pc.is_in(rows["_language"], pa.array([0, 1, None])), "TP_LINGUA is not 0 or 1")

    printed = _printed(pa.table({name: rows[f"_{name}"] for name in columns}).to_pylist())
    firsts = {each: at for at, each in reversed(list(enumerate(printed)))}
    table.keep(
        rows, [firsts[each] == at for at, each in enumerate(printed)], "repeats an earlier row", expected=True
    )
    account = table.account(len(firsts))
    if not firsts:
        raise InputError(table.name, "it has a header and no items.", "Copy the whole file again.")
    return list(firsts), account


def save_printed(rows: list[Printed], folder: Path) -> None:
    write_json(folder / FILE, [vars(row) for row in rows])


def read_printed(folders: Mapping[str, Path]) -> list[Printed]:
    """The rows of a year's item files, by name. One with curves overrules an early release without."""
    files = {name: _printed(json.loads((folder / FILE).read_text())) for name, folder in folders.items()}
    has_curves = {name: any(row.curve for row in rows) for name, rows in files.items()}
    described: dict[int, tuple[str, list[Printed]]] = {}
    for name in sorted(files, key=lambda name: not has_curves[name]):
        booklets: dict[int, list[Printed]] = {}
        for row in files[name]:
            booklets.setdefault(row.booklet, []).append(row)
        for code, rows in booklets.items():
            other, known = described.setdefault(code, (name, rows))
            if has_curves[other] == has_curves[name] and _substance(known) != _substance(rows):
                raise InputError(
                    f"{other} and {name}",
                    f"they disagree about the items, keys or parameters of booklet {code}.",
                    DISAGREEMENT,
                )
    return [row for _, rows in described.values() for row in rows]


def _printed(rows: list[dict]) -> list[Printed]:
    return [Printed(**{**row, "curve": row["curve"] and tuple(row["curve"])}) for row in rows]


def _substance(rows: list[Printed]) -> set[tuple]:
    return {
        (
            row.position,
            row.item_id,
            row.key,
            row.is_abandoned,
            *(round(value, 5) for value in row.curve or ()),
        )
        for row in rows
    }
