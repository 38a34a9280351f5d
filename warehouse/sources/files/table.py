"""Any input file as a header and batches of text, with every row accounted for."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import header, limits, typed
from warehouse.sources.files.account import LINE as LINE
from warehouse.sources.files.account import Tally
from warehouse.sources.files.delimited import delimited_layout
from warehouse.sources.files.layout import Layout, strip
from warehouse.sources.files.source import ZIP, FileBytes, members

ROW_NAMES = "_row_names"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")


class InputTable(Tally):
    """One table, to be read once. Columns go by their keys: see `header.key`."""

    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name)
        self.decimal_mark, self.day_first = layout.decimal_mark, layout.day_first
        self.titles: dict[str, str] = {}
        self._layout = layout
        self._positions: dict[str, int] = {}
        self._doubled: set[str] = set()
        if len(layout.header) > limits.COLUMNS:
            raise InputError(
                name, f"it has more than {limits.COLUMNS:,} columns.", "Keep those that are needed."
            )
        for position, title in enumerate(layout.header):
            self._add_column(position, " ".join(strip(title).split()))
        self.columns = list(self.titles)

    @property
    def has_row_names(self) -> bool:
        """Whether the first column has no title. It can then be read as ROW_NAMES."""
        return ROW_NAMES in self._positions

    def find(self, *names: str) -> str | None:
        """The key of the first of these columns that the table has."""
        for name in names:
            if header.key(name) in self.titles:
                return header.key(name)
            for column in self.columns:
                if column.replace("_", "") == header.squeezed(name):
                    return column
        return None

    def require(self, *names: str) -> str:
        if column := self.find(*names):
            return column
        # A file without a header has cells here, so only a near miss of the name is ever quoted.
        near = difflib.get_close_matches(header.key(names[0]), self.columns, n=1, cutoff=0.75)
        raise InputError(
            self.name,
            f"it has no column {' or '.join(names)}.",
            f"If {self.titles[near[0]]} is that column, rename it."
            if near
            else f"Give the table a header row that names {names[0]}.",
        )

    def batches(self, columns: Sequence[str] | None = None, trim: bool = True) -> Iterator[pa.RecordBatch]:
        """These columns as text, null where empty, and each row's LINE. Empty rows are no rows."""
        names = list(dict.fromkeys(self.columns if columns is None else columns))
        if not names:
            raise InputError(self.name, "its header names no column.", "Give the table a header row.")
        positions = [self._position(name) for name in names]
        for block in self._layout.blocks(positions, trim):
            self.rows_read += block.lines.size + sum(lines.size for lines, _ in block.malformed)
            if self.rows_read > limits.ROWS:
                raise InputError(
                    self.name, f"it has more than {limits.ROWS:,} rows.", "Split it into several files."
                )
            for lines, reason in block.malformed:
                self.reject(lines, reason)
            batch = pa.record_batch([*block.columns, pa.array(block.lines, pa.int64())], [*names, LINE])
            batch = self._without_repeated_header(batch, positions)
            if batch.num_rows:
                yield batch

    def read(self, columns: Sequence[str] | None = None, trim: bool = True) -> pa.Table:
        names = dict.fromkeys(self.columns if columns is None else columns)
        schema = pa.schema([*((name, pa.string()) for name in names), (LINE, pa.int64())])
        return pa.Table.from_batches(list(self.batches(columns, trim)), schema)

    def _add_column(self, position: int, title: str) -> None:
        if header.is_unnamed(title):
            if position == 0:
                self._positions[ROW_NAMES] = 0
            return
        name = base = header.key(title).lstrip("_") or "blank"
        if base in self.titles and _words(title) == _words(self.titles[base]):
            self._doubled.add(base)
            return
        # 'Nota' and 'Nota %' are different columns with one key.
        while name in self.titles:
            name = f"{name}_{position + 1}"
        self.titles[name], self._positions[name] = title, position

    def _position(self, name: str) -> int:
        column = name if name in self._positions else self.require(name)
        if column in self._doubled:
            title = self.titles[column] if len(column) <= 30 else f"number {self._positions[column] + 1}"
            raise InputError(
                self.name, f"column {title} appears twice in the header.", "Rename or remove one."
            )
        return self._positions[column]

    def _without_repeated_header(self, batch: pa.RecordBatch, positions: list[int]) -> pa.RecordBatch:
        """Files that were joined end to end repeat their header."""
        is_header = None
        for column, position in zip(batch.columns, positions, strict=False):
            same = pc.equal(column, strip(self._layout.header[position]))
            is_header = same if is_header is None else pc.and_(is_header, same)
            if not is_header.true_count:
                return batch
        return self.keep(
            batch, pc.invert(pc.fill_null(is_header, False)), "repeats the header", expected=True
        )


def open_table(
    path: Path,
    shown: str,
    member: str | None = None,
    expect: Collection[str] = (),
    sheet: str | None = None,
    pad: bool = False,
) -> InputTable:
    """Read a file's header. The format is told by the content, not by the name.

    `shown` names the file in messages. `expect` holds names that the header probably has. With `pad`,
    a row that is shorter than the header ends in empty cells instead of being malformed.
    """
    source = _source(path, shown, member)
    name = source.name if sheet is None else f"{source.name}, sheet {sheet}"
    return InputTable(name, _layout(source, expect, sheet, pad))


def sheets(path: Path, shown: str, member: str | None = None) -> list[str | None]:
    """A workbook's visible sheets that are not empty; `[None]` for any other file."""
    source = _source(path, shown, member)
    found = typed.read_sheets(source) if source.head(4) in _WORKBOOKS else {}
    return [*found] or [None]


def _source(path: Path, shown: str, member: str | None) -> FileBytes:
    if member is None:
        inside = members(path, shown)
        if len(inside) != 1:
            raise InputError(shown, f"the zip holds {len(inside)} tables.", "Put one table in each file.")
        member = inside[0]
    is_named = member is None or shown.endswith(f"/{member}")
    return FileBytes(path, shown if is_named else f"{shown}/{member}", member)


def _layout(source: FileBytes, expect: Collection[str], sheet: str | None, pad: bool) -> Layout:
    head = source.head(256)
    if head.startswith(_WORKBOOKS):
        return typed.workbook_layout(source, expect, sheet)
    if head.startswith(b"PAR1"):
        with source.path.open("rb") as file:
            return typed.parquet_layout(source, is_packed=file.read(4) != b"PAR1")
    if head.startswith((b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"Rar!", b"7z\xbc\xaf")):
        raise InputError(source.name, "it is not a table.", "Save it as CSV, xlsx, Parquet or JSON Lines.")
    start = head.translate(None, b"\0\xef\xbb\xbf\xfe\xff \t").lstrip()
    if re.match(rb'((#|//|`).*\s+)*\{\s*"', start):
        return typed.json_lines_layout(source)
    if re.match(rb'\[\s*\{\s*"', start):
        raise InputError(
            source.name, "it is one JSON list.", "Save it as JSON Lines, with one object on each line."
        )
    return delimited_layout(source, expect, pad)


def _words(title: str) -> list[str]:
    return re.split(r"[\s_]+", title.casefold())
