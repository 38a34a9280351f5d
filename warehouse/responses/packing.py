"""An answer sheet as three 45-bit words: bit `p` of word `k` is bit `k` of the option marked at place `p`.

A sheet then takes 24 bytes, is marked against a key in a few instructions, and DuckDB can read it.
"""

import numpy as np
import pyarrow as pa
from numba import njit

from warehouse.schema.exams.sheets import NOT_SHOWN, PLACES, SHEET_OPTIONS

# What `pack` says of a string.
FINE, EMPTY, BAD_LENGTH, BAD_CHARACTER, SHIFTED = range(5)
_LANGUAGE_PLACES = 5

# A character's three bits and a "not an option" bit, 16 apart, so that 15 places share one word.
_SPREAD = np.full(256, 1 << 48, np.int64)
for _code, _marks in enumerate((". ", *(each + each.lower() for each in SHEET_OPTIONS[1:]), "9")):
    _SPREAD[list(_marks.encode())] = (_code & 1) | (_code >> 1 & 1) << 16 | (_code >> 2) << 32


def pack(answers: pa.StringArray, *, has_languages: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Strings of 45 marks, or of 50 with a block for each language -> planes, faults, languages.

    planes (3, sheets) int64; faults (sheets,); languages (sheets,), -1 unless the string shows it.
    """
    _, offsets, data = answers.buffers()
    starts = np.frombuffer(offsets, np.int32)[answers.offset : answers.offset + len(answers) + 1]
    planes = np.zeros((3, len(answers)), np.int64)
    faults = np.zeros(len(answers), np.int8)
    languages = np.full(len(answers), -1, np.int8)
    _pack(np.frombuffer(data or b"", np.uint8), starts, _SPREAD, has_languages, planes, faults, languages)
    faults[answers.is_null().to_numpy(zero_copy_only=False)] = EMPTY
    return planes, faults, languages


@njit(cache=True, nogil=True)
def _pack(
    data: np.ndarray,
    starts: np.ndarray,
    spread: np.ndarray,
    has_languages: bool,
    planes: np.ndarray,
    faults: np.ndarray,
    languages: np.ndarray,
) -> None:
    for row in range(len(faults)):
        start, length = starts[row], starts[row + 1] - starts[row]
        if length != PLACES and not (has_languages and length == PLACES + _LANGUAGE_PLACES):
            faults[row] = BAD_LENGTH if length else EMPTY
            continue
        low = middle = high = strange = 0
        for first in range(0, length, 15):
            word = 0
            for place in range(min(15, length - first)):
                word |= spread[data[np.uint64(start + first + place)]] << place
            low |= (word & 0x7FFF) << first
            middle |= (word >> 16 & 0x7FFF) << first
            high |= (word >> 32 & 0x7FFF) << first
            strange |= word >> 48
        hidden, marked = low & middle & high, low | middle | high
        if length > PLACES:
            # The block of the other language is all nines or, in some years, left blank.
            unused = hidden if hidden else ~marked & 0x3FF
            no_english, no_spanish = unused & 31 == 31, unused >> 5 & 31 == 31
            if not (no_english or no_spanish) or (hidden and hidden != 31 and hidden != 31 << 5):
                faults[row] = SHIFTED
            if no_english != no_spanish:
                languages[row] = 1 if no_english else 0
            skip = _LANGUAGE_PLACES if no_english else 0
            low = (low >> skip & 31) | low >> 10 << 5
            middle = (middle >> skip & 31) | middle >> 10 << 5
            high = (high >> skip & 31) | high >> 10 << 5
        elif has_languages and hidden:
            faults[row] = SHIFTED
        if strange:
            faults[row] = BAD_CHARACTER
        planes[0, row], planes[1, row], planes[2, row] = low, middle, high


@njit(cache=True, nogil=True)
def unpack(
    planes: np.ndarray,
    booklets: np.ndarray,
    columns: np.ndarray,
    keys: np.ndarray,
    correct: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Write one area's sheets (3, students) into `correct`, and into `chosen` unless that has no rows.

    booklets (students,), -1 for none; columns (booklets, 45) unsigned; keys from `key_planes`.
    """
    for row in range(len(booklets)):
        booklet = booklets[row]
        if booklet < 0:
            continue
        low, middle, high = planes[0, row], planes[1, row], planes[2, row]
        unmarked = (low & middle & high) | keys[booklet, 3]
        right = ~(
            (low ^ keys[booklet, 0]) | (middle ^ keys[booklet, 1]) | (high ^ keys[booklet, 2]) | unmarked
        )
        for place in range(PLACES):
            correct[row, columns[booklet, place]] = (right >> place & 1) - (unmarked >> place & 1)
        if len(chosen):
            for place in range(PLACES):
                option = (low >> place & 1) | (middle >> place & 1) << 1 | (high >> place & 1) << 2
                chosen[row, columns[booklet, place]] = -1 if option == NOT_SHOWN else option
