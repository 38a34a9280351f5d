"""What each file format hands to `InputTable`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.sources.files.source import decode

# What str.strip removes, with the zero-width characters that pasting leaves behind.
_BLANKS = "\0 \t\r\n\v\f\x1a\x85\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


@dataclass
class RowBatch:
    """Some consecutive rows: the wanted columns, each row's line, and the lines that were no row."""

    columns: list[pa.Array]
    lines: np.ndarray
    malformed: list[tuple[np.ndarray, str]] = field(default_factory=list)


@dataclass
class Layout:
    header: list[str]
    blocks: Callable[[list[int], bool], Iterator[RowBatch]]  # (column positions, trim)
    # What the file as a whole shows about how its numbers and dates are written; None if nothing.
    decimal_mark: str | None = None
    day_first: bool | None = None


def text_bytes(column: pa.Array) -> np.ndarray:
    """All of a text column's bytes, without a copy."""
    _, offsets, data = column.buffers()
    if data is None or not len(column):
        return np.empty(0, np.uint8)
    bounds = np.frombuffer(offsets, np.int32)
    return np.frombuffer(data, np.uint8)[bounds[column.offset] : bounds[column.offset + len(column)]]


def clean(column: pa.Array, trim: bool) -> pa.Array:
    """Bytes or text as text: trimmed, with one kind of line break, and null where blank."""
    raw = text_bytes(column)
    # Read as signed, a byte beyond ASCII is negative: one pass shows that there is nothing to do.
    if not raw.size or raw.view(np.int8).min() > ord(" "):
        return column.view(pa.string())
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:
        coded = column.dictionary_encode()
        text = pa.array(map(decode, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    if (raw == ord("\r")).any():
        text = pc.replace_substring(pc.replace_substring(text, "\r\n", "\n"), "\r", "\n")
    trimmed = pc.utf8_trim(text, _BLANKS)
    blank = pc.equal(pc.binary_length(trimmed), 0)
    text = trimmed if trim else text
    return pc.if_else(blank, pa.scalar(None, pa.string()), text) if blank.true_count else text


def strip(cell: str) -> str:
    return cell.strip(_BLANKS)
