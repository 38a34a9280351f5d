"""Formats whose cells have types (workbooks, Parquet, JSON Lines), read as the text a CSV would hold."""

import io
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import header, limits
from warehouse.sources.files.layout import Layout, RowBatch, clean, strip
from warehouse.sources.files.source import COPY_AGAIN, ZIP, FileBytes, decode

BATCH_ROWS = 2**16
_LAST_CELL = re.compile(r'<dimension ref="\w+:([A-Z]+)(\d+)"')


def workbook_layout(source: FileBytes, expect: Collection[str], sheet: str | None) -> Layout:
    """The one visible sheet that holds the table. Sheets of notes beside it are passed over."""
    sheets = {name: rows for name, rows in read_sheets(source).items() if sheet in (None, name)}
    heads = {name: rows[: header.HEAD_ROWS] for name, rows in sheets.items()}
    fitting = (
        [name for name, head in heads.items() if header.expected_row(head, expect) is not None]
        or [name for name, head in heads.items() if sum(sum(map(bool, row)) > 1 for row in head) > 1]
        or list(sheets)[:1]
    )
    if len(fitting) > 1:
        raise InputError(
            source.name,
            f"{len(fitting)} sheets hold a table: {', '.join(fitting)}.",
            "Save each sheet that should be read as a file of its own, or hide the others.",
        )
    at = header.header_row(heads[fitting[0]], expect) if fitting else None
    if at is None:
        raise InputError(
            source.name, "it is empty.", "Put a table with a header in it, or take the file out."
        )
    rows = sheets[fitting[0]]
    numbered = [(line, row) for line, row in enumerate(rows[at + 1 :], at + 2) if any(map(strip, row))]

    def blocks(positions: list[int], trim: bool) -> Iterator[RowBatch]:
        for start in range(0, len(numbered), BATCH_ROWS):
            lines, batch = zip(*numbered[start : start + BATCH_ROWS], strict=True)
            columns = [
                pa.array([row[position] or None for row in batch], pa.string()) for position in positions
            ]
            yield RowBatch([clean(column, trim) for column in columns], np.array(lines))

    return Layout(rows[at], blocks, decimal_mark=".")


def parquet_layout(source: FileBytes, is_packed: bool) -> Layout:
    """A row's line is its number, from 1."""
    import pyarrow.parquet

    content = pa.py_buffer(source.whole()) if is_packed else source.path
    with _refusing_damage(source, "Parquet file"), pyarrow.parquet.ParquetFile(content) as file:
        names = file.schema_arrow.names

    def blocks(positions: list[int], trim: bool) -> Iterator[RowBatch]:
        wanted, line = [names[position] for position in positions], 1
        with _refusing_damage(source, "Parquet file"), pyarrow.parquet.ParquetFile(content) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=wanted):
                columns = [clean(_arrow_text(source, name, batch[name]), trim) for name in wanted]
                yield RowBatch(columns, np.arange(line, line + batch.num_rows))
                line += batch.num_rows

    return Layout(names, blocks, decimal_mark=".")


def json_lines_layout(source: FileBytes) -> Layout:
    """Any line may bring a new key, so the whole file is parsed before its columns are known."""
    parts: list[tuple[dict[str, pa.Array], np.ndarray]] = []
    malformed: list[int] = []
    line = 1
    for lines in _line_batches(source):
        records, numbers = [], []
        for number, raw in enumerate(lines, line):
            record = _json_object(raw) if raw.strip() else {}
            if record is None and not raw.endswith((b"\n", b"\r")):
                cause = (
                    f"the file ends in the middle of line {number:,}: it is cut short or still being copied."
                )
                raise InputError(source.name, cause, COPY_AGAIN)
            if record is None:
                malformed.append(number)
            elif record:
                records.append(record)
                numbers.append(number)
        line += len(lines)
        names = dict.fromkeys(name for record in records for name in record)
        if len(names) > limits.COLUMNS:
            raise InputError(
                source.name, f"it has more than {limits.COLUMNS:,} keys.", "Keep those that are needed."
            )
        columns = {name: _json_column([record.get(name) for record in records]) for name in names}
        parts.append((columns, np.array(numbers, np.int64)))
    titles = list(dict.fromkeys(name for columns, _ in parts for name in columns))
    if not titles:
        raise InputError(
            source.name, "no line of it is a JSON object.", "Write one whole object on each line."
        )

    def blocks(positions: list[int], trim: bool) -> Iterator[RowBatch]:
        faults = [(np.array(malformed, np.int64), "not a JSON object")]
        for columns, numbers in parts:
            absent = pa.nulls(numbers.size, pa.binary())
            yield RowBatch(
                [clean(columns.get(titles[at], absent), trim) for at in positions], numbers, faults
            )
            faults = []

    return Layout([decode(title.encode(errors="replace")) for title in titles], blocks, decimal_mark=".")


def read_sheets(source: FileBytes) -> dict[str, list[list[str]]]:
    """The visible sheets that are not empty."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    content = source.whole()
    with _refusing_damage(source, "workbook"):
        is_xlsx = content.startswith(ZIP) and _check_zipped_workbook(source, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            sheet.name: _sheet_rows(book.get_sheet_by_name(sheet.name, load_merged_cells=is_xlsx), is_xlsx)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _check_zipped_workbook(source: FileBytes, content: bytes) -> bool:
    """Refuse one that would not fit in memory, where every cell up to the last is held. True for xlsx."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        source.check_size(sum(part.file_size for part in archive.infolist()), limits.IN_MEMORY_BYTES)
        pages = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        for name in pages:
            with archive.open(name) as page:
                last = _LAST_CELL.search(page.read(4096).decode("latin-1"))
            width = sum((ord(letter) - 64) * 26**n for n, letter in enumerate(last[1][::-1])) if last else 0
            if last and width * int(last[2]) > limits.SHEET_CELLS:
                cause = f"a sheet reaches cell {last[1]}{last[2]}: over {limits.SHEET_CELLS:,} cells."
                raise InputError(source.name, cause, "Delete the unused rows and columns, or save it as CSV.")
    return bool(pages)


def _sheet_rows(sheet: Any, has_merges: bool) -> list[list[str]]:
    """A cell that is merged down a column, such as a class over its pupils, holds for each of its rows."""
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _arrow_text(source: FileBytes, name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        raise InputError(
            source.name, f"column {name} holds lists or records.", "Give each value its own column."
        )
    if pa.types.is_floating(column.type):
        # Whole numbers become floats in a column with a gap, and Arrow would write long ones as 1.8e+11.
        values = column.to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < 2**53) & (values == np.trunc(values))
        digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(pa.array(whole, mask=np.isnan(values)), digits, column.cast(pa.string()))
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    text = (column if is_bytes else column.cast(pa.string())).cast(pa.binary())
    return pc.if_else(pc.equal(pc.binary_length(text), 0), pa.scalar(None, pa.binary()), text)


def _line_batches(source: FileBytes) -> Iterator[list[bytes]]:
    rest, total = b"", 0
    for block in source.utf8_blocks(2**23):
        total += len(block)
        source.check_size(total, limits.IN_MEMORY_BYTES)
        *lines, rest = (rest + block).splitlines(keepends=True) or [b""]
        if max(map(len, [rest, *lines])) > limits.ROW_BYTES:
            cause = f"a line is longer than the limit of {limits.size(limits.ROW_BYTES)} a row."
            raise InputError(source.name, cause, "Write one object on each line.")
        yield lines
    yield [rest]


# Numbers keep the digits that they were written with, so that a long id stays exact.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def _json_object(raw: bytes) -> dict[str, Any] | None:
    try:
        record = _JSON.decode(decode(raw).lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _json_column(values: Sequence[Any]) -> pa.Array:
    texts = (value if value is None or isinstance(value, str) else json.dumps(value) for value in values)
    return pa.array([text.encode(errors="replace") if text else None for text in texts], pa.binary())


@contextmanager
def _refusing_damage(source: FileBytes, kind: str) -> Iterator[None]:
    """These libraries have no one error for damage, and their messages may quote a cell."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        # A panic in calamine's Rust is no Exception, and has no class to import.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = f"the {kind} is corrupt, cut short or protected by a password."
        raise InputError(source.name, cause, COPY_AGAIN) from None
