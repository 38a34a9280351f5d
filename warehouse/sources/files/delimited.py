"""CSV and TSV: cut into chunks of whole rows, which Arrow parses on several threads."""

import csv
import os
import re
from collections import deque
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from warehouse.errors import InputError
from warehouse.sources.files import header, limits
from warehouse.sources.files.layout import Layout, RowBatch, clean
from warehouse.sources.files.rows import CR, RowMap
from warehouse.sources.files.source import COPY_AGAIN, FileBytes, decode
from warehouse.sources.files.spelling import decimal_mark_shown

HEAD_BYTES = 2**19
CHUNK_BYTES = 2**23
CACHED_BYTES = 2**20  # Arrow is a quarter faster on blocks that stay in the cache
SEPARATORS = ("\t", ";", ",", "|")
_THREADS = min(4, os.cpu_count() or 1)
_SEP_LINE = re.compile(r'"?sep=([\t -~])"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED_NUMBER = re.compile(r'"-?\d{1,3},\d{3}"')
_CLOSE_THE_QUOTE = 'Close the quote, write a quote inside a cell as "", or save the file as xlsx.'


def delimited_layout(source: FileBytes, expect: Collection[str], pad: bool) -> Layout:
    with closing(source.utf8_blocks(HEAD_BYTES)) as blocks:
        head = next(blocks, b"")
    lines = [decode(line) for line in head.splitlines(keepends=True)]
    declared = _SEP_LINE.fullmatch(lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    readings = [_Head(lines, mark) for mark in ([declared[1]] if declared else SEPARATORS)]
    best = max(readings, key=lambda reading: reading.merit(expect))
    at = header.header_row(best.rows, expect)
    if at is None:
        raise InputError(
            source.name, "it is empty.", "Put a table with a header in it, or take the file out."
        )
    titles, below = best.rows[at], [row for row in best.rows[at + 1 :] if row]
    if any("\n" in title for title in titles) and not below:
        raise InputError(source.name, "a quote in the header is never closed.", _CLOSE_THE_QUOTE)
    if below and all(len(row) == len(titles) + 1 and row[0] == str(n) for n, row in enumerate(below, 1)):
        titles = ["", *titles]  # R's write.table gives its row numbers no title
    skipped_lines = best.last_lines[at]
    body = _Body(
        source,
        best.separator,
        width=len(titles),
        skipped_bytes=sum(map(len, head.splitlines(keepends=True)[:skipped_lines])),
        first_line=skipped_lines + 1,
        pad=pad,
        spaced=lines[skipped_lines - 1].count(best.separator + " ") >= max(1, len(titles) - 1),
    )
    shown = decimal_mark_shown(cell.strip() for row in below for cell in row[:200])
    # Between commas, 1.234 is a decimal. A quoted "1,234" is how a Brazilian sheet writes one there.
    if not shown and best.separator == "," and not any(_QUOTED_NUMBER.search(line) for line in lines):
        shown = "."
    # Spreadsheets write semicolons where the comma is the decimal mark, and there the day comes first.
    return Layout(
        titles,
        body.blocks,
        decimal_mark=shown,
        day_first=True if best.separator == ";" else None,
    )


class _Head:
    """A file's first rows, as one separator would split them."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.separator = separator
        self.rows: list[list[str]] = []
        self.last_lines: list[int] = []
        csv.field_size_limit(max(csv.field_size_limit(), 2 * HEAD_BYTES))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row in islice(reader, header.HEAD_ROWS):
            self.rows.append(row)
            self.last_lines.append(reader.line_num)

    def merit(self, expect: Collection[str]) -> tuple[bool, float, int]:
        """A separator is right when it shows the expected names, and splits the rows evenly."""
        rows = [row for row in self.rows if row]
        width = header.usual_width([row for row in rows if len(row) > 1])
        even = sum(len(row) == width for row in rows) / max(1, len(rows))
        return header.expected_row(self.rows, expect) is not None, even, width


@dataclass
class _Chunk:
    rows: RowMap
    has_quotes: bool
    is_unfinished: bool = False  # the file ends here, without a line end


class _BrokenError(Exception):
    """A fault at a line counted from the start of its chunk, which alone the finder knows."""

    def __init__(self, line: int, cause: str, next_step: str) -> None:
        self.line, self.cause, self.next_step = line, cause, next_step


@dataclass
class _Body:
    source: FileBytes
    separator: str
    width: int
    skipped_bytes: int
    first_line: int
    pad: bool  # short rows end in empty cells
    spaced: bool  # typed with a space after each separator

    def blocks(self, positions: list[int], trim: bool) -> Iterator[RowBatch]:
        """One thread unpacks and cuts, others parse, and all stay a few chunks ahead of the caller."""

        def parse(cut: Future[_Chunk | None]) -> tuple[RowBatch, int] | None:
            return self._parse(chunk, positions, trim) if (chunk := cut.result()) else None

        line = self.first_line
        pending: deque[Future[tuple[RowBatch, int] | None]] = deque()
        with (
            closing(self._chunks()) as chunks,
            ThreadPoolExecutor(1) as cutter,
            ThreadPoolExecutor(_THREADS) as parsers,
        ):
            while True:
                while len(pending) < _THREADS + 2:
                    pending.append(parsers.submit(parse, cutter.submit(next, chunks, None)))
                try:
                    parsed = pending.popleft().result()
                except _BrokenError as fault:
                    cause = fault.cause.format(line=f"{line + fault.line:,}")
                    raise InputError(self.source.name, cause, fault.next_step) from None
                if parsed is None:
                    return
                block, line_count = parsed
                malformed = [(lines + line, reason) for lines, reason in block.malformed]
                yield RowBatch(block.columns, block.lines + line, malformed)
                line += line_count

    def _chunks(self) -> Generator[_Chunk, None, None]:
        """Whole rows. What cannot be made whole comes last, for `_parse` to refuse by its line."""
        rest, skip = b"", self.skipped_bytes
        blocks = self.source.utf8_blocks(CHUNK_BYTES)
        for block in chain([next(blocks, b"")[skip:]], blocks):
            if self.spaced:
                rest, block = b"", self._unspaced(rest + block)
            has_quotes = b'"' in rest or b'"' in block
            # A carriage return at the very end may be half of a line end.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if not end:
                rest += block
            else:
                rows = RowMap(_joined(rest, memoryview(block)[:end]), self.separator)
                rest = block[end:]
                if has_quotes and rows.quotes.size % 2:
                    whole, unfinished = np.split(rows.bytes, rows.bounds[-1:])
                    rows, rest = RowMap(whole, self.separator), unfinished.tobytes() + rest
                if rows.bytes.size:
                    yield _Chunk(rows, has_quotes)
            if len(rest) > limits.ROW_BYTES:
                break
        if rest:
            rows = RowMap(_joined(rest, b"\n"), self.separator)
            yield _Chunk(rows, b'"' in rest, is_unfinished=not rest.endswith(b"\r"))

    def _unspaced(self, data: bytes) -> bytes:
        """Arrow takes a quote for a quote only straight after the separator."""
        cell_start = rb"(?<![^\r\n" + re.escape(self.separator.encode()) + rb"])"
        return re.sub(cell_start + rb' *("(?:[^"]++|"")*+"?)', rb"\1", data) if b'"' in data else data

    def _parse(self, chunk: _Chunk, positions: list[int], trim: bool) -> tuple[RowBatch, int]:
        """A chunk's rows, with lines counted from 0, and how many lines it has."""
        rows = chunk.rows
        self._check_whole(chunk)
        try:
            columns = self._columns(rows.bytes, positions, chunk.has_quotes)
        except pa.ArrowInvalid:
            return self._parse_ragged(chunk, positions, trim), rows.line_ends.size
        lines = rows.first_lines if chunk.has_quotes else np.arange(len(columns[0]))
        line_count = rows.line_ends.size if chunk.has_quotes else lines.size
        columns = [clean(column, trim) for column in columns]
        if all(column.null_count for column in columns) and (blank := rows.blank_rows()).any():
            columns, lines = [column.filter(~blank) for column in columns], lines[~blank]
        return RowBatch(columns, lines), line_count

    def _check_whole(self, chunk: _Chunk) -> None:
        rows = chunk.rows
        if chunk.has_quotes:
            opened = rows.runaway_quote()
            if opened is None and rows.quotes.size % 2:
                opened = int(rows.quotes[-1])
            if opened is not None:
                cause = "the quote opened on line {line} is never closed, or the file is cut short."
                raise _BrokenError(int(rows.line_of(opened)), cause, _CLOSE_THE_QUOTE)
        # Only a long stretch without a line end can hide a long row, and quotes can hide line ends.
        if chunk.has_quotes or chunk.is_unfinished or _may_have_long_line(rows.bytes):
            too_long = np.flatnonzero(np.diff(rows.bounds) > limits.ROW_BYTES)
            if too_long.size:
                cause = f"line {{line}} is longer than the limit of {limits.size(limits.ROW_BYTES)} a row."
                raise _BrokenError(int(rows.first_lines[too_long[0]]), cause, "Shorten or remove that row.")
        may_be_cut = chunk.is_unfinished and not self.pad
        if may_be_cut and rows.cell_counts()[-1] < self.width and not rows.blank_rows()[-1]:
            cause = "the file ends in the middle of line {line}: it is cut short or still being copied."
            raise _BrokenError(int(rows.first_lines[-1]), cause, COPY_AGAIN)

    def _parse_ragged(self, chunk: _Chunk, positions: list[int], trim: bool) -> RowBatch:
        """Set aside the rows that do not have the header's number of cells, and parse the rest."""
        rows = chunk.rows
        counts, blank = rows.cell_counts(), rows.blank_rows()
        extra = counts - self.width
        # Separators left over at the end of a row hold no data.
        stop = rows.bounds[1:] - 1
        stop -= (rows.bytes[stop - 1] == CR) & (rows.bytes[stop] != CR)
        separators = np.flatnonzero(rows.bytes == rows.separator)
        trailing = np.searchsorted(separators, stop) - np.searchsorted(separators, stop - extra)
        good = np.where(extra < 0, self.pad, trailing == extra) & ~blank
        keep = np.repeat(good, np.diff(rows.bounds))
        for back in range(1, extra[good].max(initial=0) + 1):
            keep[stop[good & (extra >= back)] - back] = False
        padding = np.repeat(stop, np.where(good, np.maximum(-extra, 0), 0))
        mended = np.insert(rows.bytes, padding, rows.separator)[np.insert(keep, padding, True)]
        columns = self._columns(mended, positions, chunk.has_quotes)
        bad = ~good & ~blank
        malformed = [
            (rows.first_lines[bad & (extra < 0)], f"fewer cells than the header's {self.width}"),
            (rows.first_lines[bad & (extra > 0)], f"more cells than the header's {self.width}"),
        ]
        return RowBatch([clean(column, trim) for column in columns], rows.first_lines[good], malformed)

    def _columns(self, data: np.ndarray, positions: list[int], has_quotes: bool) -> list[pa.Array]:
        if not data.size:
            return [pa.array([], pa.binary()) for _ in positions]
        wanted = [str(position) for position in positions]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(self.width)],
                use_threads=False,
                block_size=data.size + 1 if has_quotes or _may_have_long_line(data) else CACHED_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.binary()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]


def _may_have_long_line(data: np.ndarray) -> bool:
    """False when each quarter of CACHED_BYTES is seen to have a line end near its start."""
    step = CACHED_BYTES // 4
    return any(b"\n" not in data[at : at + 2**14].tobytes() for at in range(0, data.size, step))


def _joined(*parts: bytes | memoryview) -> np.ndarray:
    """In Arrow's memory pool, which reuses its pages. Fresh ones would cost as much as half the parsing."""
    joined = np.frombuffer(pa.allocate_buffer(sum(map(len, parts))), np.uint8)
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts], out=joined)
