"""Texts as hashed features. A model keeps bucket numbers and never a word."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

WORDS, PAIRS, FRAGMENTS, OPENING = VIEWS = range(4)
BITS = 20  # each view has 2**BITS buckets
BUCKETS = len(VIEWS) << BITS
MIN_TEXTS = 3  # a feature of fewer texts is left out, so no model holds a trace of one text's own words
OPENING_WORDS = 12  # a post's first words usually say what it is about
CHARACTERS_AT_ONCE = 500_000
_BREAK, _SKIP, _LETTER = range(3)
_STIR = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """Texts cut into words, with case, accents and apostrophes removed."""

    letters: np.ndarray  # code points, with a 0 before and after every word
    bounds: np.ndarray  # (words + 1,) where those zeros are
    hashes: np.ndarray  # (words,)
    starts: np.ndarray  # (texts + 1,) each text's first word

    @property
    def buckets(self) -> np.ndarray:
        """(words,) each word's bucket in the WORDS view."""
        return (self.hashes >> np.uint64(64 - BITS)).astype(np.int32)

    @property
    def lengths(self) -> np.ndarray:
        """(texts,) number of words."""
        return np.diff(self.starts)


@cache
def _character_kinds() -> np.ndarray:
    kind_of = {"L": _LETTER, "N": _LETTER, "M": _SKIP}
    kinds = np.array([kind_of.get(unicodedata.category(chr(c))[0], _BREAK) for c in range(0x20000)], np.uint8)
    kinds[[ord(c) for c in "'’‘\u00ad\u200b\u200c\u200d\ufeff"]] = _SKIP
    return kinds


def in_blocks(texts: Sequence[str], characters: int = CHARACTERS_AT_ONCE) -> Iterator[Sequence[str]]:
    """Consecutive texts, few enough that their features stay small."""
    block = np.cumsum([len(text) + 50 for text in texts]) // characters
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1), len(texts)]
    return (texts[start:stop] for start, stop in pairwise(edges))


def cut(texts: Sequence[str]) -> Words:
    plain = [unicodedata.normalize("NFKD", text).casefold() for text in texts]
    characters = np.frombuffer(" ".join([*plain, ""]).encode("utf-32-le", "replace"), np.uint32)
    ends = np.cumsum([len(text) + 1 for text in plain], dtype=np.int64)
    letters = np.zeros(len(characters) + 1, np.uint32)
    bounds, hashes = np.zeros(len(letters) // 2 + 1, np.int64), np.empty(len(letters) // 2, np.uint64)
    starts = np.zeros(len(texts) + 1, np.int64)
    _cut(characters, ends, _character_kinds(), letters, bounds, hashes, starts)
    return Words(letters, bounds[: starts[-1] + 1], hashes[: starts[-1]], starts)


def present(words: Words, column_of: np.ndarray) -> csr_array:
    """Which features each text has: (texts, columns) of ones."""
    room, columns = 3 * len(words.letters) + 3 * len(words.hashes) + 1, int(column_of[-1])
    found, rows = np.empty(room, np.int32), np.zeros(len(words.starts), np.int32)
    _collect(*words, column_of, np.zeros(columns, np.int32), np.empty(room, np.int32), found, rows)
    return csr_array(
        (np.ones(rows[-1], np.float32), found[: rows[-1]].copy(), rows), (len(rows) - 1, columns)
    )


def columns_for(buckets: np.ndarray) -> np.ndarray:
    """(BUCKETS + 1,) the column of each of these buckets, -1 for the others, then the number of columns."""
    column_of = np.full(BUCKETS + 1, -1, np.int32)
    column_of[buckets], column_of[-1] = np.arange(len(buckets)), len(buckets)
    return column_of


def text_frequency(texts: Sequence[str]) -> np.ndarray:
    """(BUCKETS,) how many of the texts have each feature."""
    everything, frequency = np.arange(BUCKETS + 1, dtype=np.int32), np.zeros(BUCKETS, np.int64)
    for block in in_blocks(texts):
        np.add.at(frequency, present(cut(block), everything).indices, 1)
    return frequency


@njit(cache=True, nogil=True)
def _cut(
    characters: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    letters: np.ndarray,
    bounds: np.ndarray,
    hashes: np.ndarray,
    starts: np.ndarray,
) -> None:
    at, written, word, state = 0, 1, 0, np.uint64(0)
    for text in range(len(ends)):
        while at < ends[text]:
            character = characters[at]
            kind = kinds[character] if character < len(kinds) else _BREAK
            if kind == _LETTER:
                letters[written] = character
                written += 1
                state = (state ^ (state >> np.uint64(29)) ^ np.uint64(character)) * _STIR
            elif kind == _BREAK and letters[written - 1]:
                hashes[word], bounds[word + 1] = state, written
                word, written, state = word + 1, written + 1, np.uint64(0)
            at += 1
        starts[text + 1] = word


@njit(cache=True, nogil=True)
def _collect(
    letters: np.ndarray,
    bounds: np.ndarray,
    hashes: np.ndarray,
    starts: np.ndarray,
    column_of: np.ndarray,
    last_seen: np.ndarray,
    buckets: np.ndarray,
    found: np.ndarray,
    rows: np.ndarray,
) -> None:
    shift = np.uint64(64 - BITS)
    for text in range(len(starts) - 1):
        n = 0
        for word in range(starts[text], starts[text + 1]):
            own = np.int64(hashes[word] >> shift)
            buckets[n] = own
            n += 1
            if word > starts[text]:
                pair = (hashes[word - 1] * _STIR ^ hashes[word]) * _STIR
                buckets[n] = (PAIRS << BITS) + np.int64(pair >> shift)
                n += 1
            if word < starts[text] + OPENING_WORDS:
                buckets[n] = (OPENING << BITS) + own
                n += 1
            # Runs of three to five characters, the word's edges among them.
            for first in range(bounds[word], bounds[word + 1] - 1):
                state = np.uint64(1)
                for at in range(first, min(first + 5, bounds[word + 1] + 1)):
                    state = (state ^ (state >> np.uint64(29)) ^ np.uint64(letters[at])) * _STIR
                    if at >= first + 2:
                        buckets[n] = (FRAGMENTS << BITS) + np.int64(state >> shift)
                        n += 1
        # Looked up in a loop of their own, the cache misses overlap.
        kept = 0
        for at in range(n):
            column = column_of[buckets[at]]
            buckets[kept] = column
            kept += column >= 0
        end = np.int64(rows[text])
        for at in range(kept):
            column = buckets[at]
            found[end] = column
            end += last_seen[column] <= text
            last_seen[column] = text + 1
        rows[text + 1] = end
