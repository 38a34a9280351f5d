"""Experts' comparisons of outputs in pairs, as people type them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from warehouse.errors import InputError
from warehouse.sources.files import cells
from warehouse.sources.files.header import key
from warehouse.sources.files.spelling import date_readings
from warehouse.sources.files.table import LINE, ROW_NAMES, InputTable, open_table, sheets
from warehouse.sources.institutions.design import match, suggestion

EXPERT = ("expert", "expert_id", "judge", "rater", "especialista", "avaliador")
MAX_ROWS = 10_000
TOTALS = ("total", "totals", "total_geral", "sum", "soma", "mean", "average", "media")
LAYOUT = "Lay the judgements out as a square, with the outputs' names along the top and down the left."
_NUMBER = r"(\d{1,3}(?:[.,]\d{0,20})?|[.,]\d{1,20})"
_RATIO = re.compile(rf"{_NUMBER}(?:\s*[/⁄∕:÷]\s*{_NUMBER})?", re.ASCII)
_EXPONENT = re.compile(rf"{_NUMBER}[eE][+-]?\d{{1,2}}", re.ASCII)

Row = dict[str, Any]


@dataclass(frozen=True)
class Expert:
    """`matrix[i, j]` is how many times more output i matters than output j, in the study's order."""

    name: str | None
    where: str
    matrix: np.ndarray


def is_matrix(path: Path, shown: str) -> bool:
    """Whether a file's rows are named as its columns are."""
    for sheet in sheets(path, shown):
        table = open_table(path, shown, sheet=sheet, pad=True)
        for column in _label_columns(table)[:3]:
            head = next(open_table(path, shown, sheet=sheet, pad=True).batches([column]), None)
            labels = set(cells.labels(head[column]).drop_null().to_pylist()) if head else set()
            if len(labels & set(table.columns)) >= max(2, len(labels) / 2):
                return True
    return False


def read_experts(path: Path, shown: str, outputs: Sequence[str]) -> list[Expert]:
    """A file's matrices: one a sheet, or one under another, with or without an `expert` column."""
    names = sheets(path, shown)
    tables = {name: open_table(path, shown, expect=outputs, sheet=name, pad=True) for name in names}
    # A sheet of notes names at most one output across its top.
    matrices = {name: table for name, table in tables.items() if len(_columns(table, outputs)) > 1} or tables
    return [
        expert
        for name, table in matrices.items()
        for expert in _experts(table, shown, name if len(matrices) > 1 else None, outputs)
    ]


def importance(text: str) -> tuple[float, float] | None:
    """A cell's ratio, and how far off its last digit could be. 0.33 is 1/3, and 0.14 is 1/7."""
    text = unicodedata.normalize("NFKC", text).lstrip("='").strip()
    if _EXPONENT.fullmatch(text):
        text = f"{Decimal(text.replace(',', '.')).normalize():f}"
    found = _RATIO.fullmatch(text)
    if not found:
        return None
    top, bottom = (Fraction(part.replace(",", ".")) for part in (found[1], found[2] or "1"))
    if not top or not bottom:
        return None
    decimals = len(re.sub(r"^\d*[.,]?", "", found[1]))
    if found[2] or top.denominator == 1:
        return float(top / bottom), 0.0
    slack = Fraction(1, 10 ** min(decimals, 7))
    nearest = Fraction(1, min(max(round(1 / top), 2), 9))
    if -slack / 2 <= nearest - top < slack:  # Rounded, or cut short.
        return float(nearest), min(float(slack), 0.01)
    return float(top), float(slack)


def _label_columns(table: InputTable) -> list[str]:
    return [ROW_NAMES] * table.has_row_names + table.columns


def _columns(table: InputTable, outputs: Sequence[str]) -> dict[str, str]:
    """The output that each column stands for."""
    return {column: output for column, title in table.titles.items() if (output := match(title, outputs))}


def _experts(table: InputTable, shown: str, sheet: str | None, outputs: Sequence[str]) -> list[Expert]:
    where = f"{shown}, sheet {sheet}" if sheet else shown
    columns = _columns(table, outputs)
    rows: list[Row] = []
    for batch in table.batches(_label_columns(table)):
        if len(rows) + batch.num_rows > MAX_ROWS:
            raise InputError(
                where, f"it has more than {MAX_ROWS:,} rows.", "Check that it is the right file."
            )
        rows += batch.to_pylist()
    others = [column for column in _label_columns(table) if column not in columns]
    naming = {c: sum(bool(match(row[c] or "", outputs)) for row in rows) for c in others}
    if not columns or not any(naming.values()):
        cause = f"its rows and columns are not named after the study's outputs: {', '.join(outputs)}."
        raise InputError(where, cause, LAYOUT)
    label_column, expert_column = max(naming, key=naming.__getitem__), table.find(*EXPERT)
    try:
        table.account(len(rows), bad_share=0)
    except InputError as refusal:
        step = "Give each row no more cells than the header. Between commas, write 1/3 or 0.33, not 0,33."
        raise InputError(where, refusal.cause, step) from None

    blocks: dict[str | int, dict[str, Row]] = {}
    current: str | int = 1
    for row in rows:
        output = match(row[label_column] or "", outputs)
        if expert_column and expert_column != label_column:
            current = row[expert_column] or current
        elif output in blocks.get(current, {}):
            current = len(blocks) + 1
        if output is None:
            _require_remark(where, row, row[label_column], [row[column] for column in columns], outputs)
        elif blocks.setdefault(current, {}).setdefault(output, row) is not row:
            cause = f"line {row[LINE]} repeats {output} for expert {current}."
            raise InputError(where, cause, "Keep one row for each output and expert.")

    unknown = [table.titles[c] for c in others if c not in (label_column, expert_column, ROW_NAMES)]
    experts = []
    for name, block in blocks.items():
        whose = f"{where}, expert {name}" if len(blocks) > 1 else where
        matrix = _matrix(whose, block, columns, outputs, unknown)
        experts.append(Expert(name if isinstance(name, str) else sheet, whose, matrix))
    return experts


def _require_remark(
    where: str, row: Row, label: str | None, texts: list[str | None], outputs: Sequence[str]
) -> None:
    """A row that names no output may be a note or a total, and nothing else."""
    filled = [text for text in texts if text]
    if any(match(text, outputs) for text in filled):
        cause = f"line {row[LINE]} is a header that differs from the first."
        raise InputError(where, cause, "Use one header for all experts, or one file for each.")
    if any(map(importance, filled)) and key(label or "") not in TOTALS:
        cause = f"line {row[LINE]} compares {label or 'an unnamed row'}, which is not among the outputs."
        step = f"{suggestion(label or '', outputs)}Name the same outputs here and in study.toml."
        raise InputError(where, cause, step)


def _matrix(
    where: str, rows: dict[str, Row], columns: dict[str, str], outputs: Sequence[str], unknown: list[str]
) -> np.ndarray:
    typed: dict[tuple[str, str], tuple[float, float]] = {}
    for first, row in rows.items():
        for column, second in columns.items():
            text = row[column]
            # A cross or a zero is how some people strike out the triangle that they do not fill.
            if text and not cells.is_missing(text) and text.casefold() not in ("x", "*", "0", "0.0"):
                typed[first, second] = _cell(where, row[LINE], first, second, text)

    matrix, absent = np.ones((len(outputs), len(outputs))), []
    for (i, first), (j, second) in combinations(enumerate(outputs), 2):
        there, back = typed.get((first, second)), typed.get((second, first))
        if there and back:
            (larger, larger_slack), (smaller, smaller_slack) = sorted([there, back], reverse=True)
            if abs(1 / larger - smaller) > smaller_slack + larger_slack / larger**2 + 1e-9:
                raise InputError(
                    where,
                    f"{first} against {second} is {ratio_text(there[0])} (line {rows[first][LINE]}), but "
                    f"{second} against {first} is {ratio_text(back[0])} (line {rows[second][LINE]}).",
                    "Make one the reciprocal of the other, or leave one of them empty.",
                )
        if there and not (back and back > there):
            matrix[i, j], matrix[j, i] = there[0], 1 / there[0]
        elif back:
            matrix[i, j], matrix[j, i] = 1 / back[0], back[0]
        else:
            absent.append(f"{first} with {second}")
    if absent:
        more = f" and {len(absent) - 5} more pairs" if len(absent) > 5 else ""
        stray = f" These columns are not outputs: {', '.join(unknown)}." if unknown else ""
        cause = f"it does not compare {', '.join(absent[:5])}{more}.{stray}"
        raise InputError(where, cause, "Compare every pair of the study's outputs. One triangle is enough.")
    return matrix


def _cell(where: str, line: int, first: str, second: str, text: str) -> tuple[float, float]:
    ratio = importance(text)
    place = f"line {line} has {text[:20]} for {first} against {second}"
    if ratio is None and (date_readings(text[:10]) or date_readings(f"{text} 2000") or text.isdigit()):
        step = "Format the cells as text or as fractions, and type them again."
        raise InputError(where, f"{place}: a spreadsheet may have taken a fraction for a date.", step)
    if ratio is None or not 1 / 9 - 1e-9 <= ratio[0] <= 9:
        raise InputError(where, f"{place}.", "Write a number from 1 to 9, or its reciprocal, as 1/3 or 0.33.")
    if first == second and ratio[0] != 1:
        raise InputError(
            where, f"{place}.", "An output against itself is 1. Check that the row is not shifted."
        )
    return ratio


def ratio_text(value: float) -> str:
    return f"{value:.3g}" if value >= 1 or math.isclose(value, 1) else f"1/{1 / value:.3g}"
