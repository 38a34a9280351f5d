"""Where the rows of some CSV bytes begin and end, worked out with arrays instead of byte by byte."""

from functools import cached_property

import numpy as np

QUOTE, LF, CR, SPACE = b'"\n\r '


class RowMap:
    """The structure of CSV bytes that begin at the start of a row, by the rules Arrow parses with."""

    def __init__(self, data: np.ndarray, separator: str) -> None:
        self.bytes = data
        self.separator = ord(separator)

    @cached_property
    def quotes(self) -> np.ndarray:
        """Positions of the quotes that open and close cells, alternately.

        An even run of quotes changes nothing. An odd run at the start of a cell flips between inside
        and outside; any other odd run leaves the reader outside. So the state after each run is the
        parity of the flips since the last run of the second kind.
        """
        at = np.flatnonzero(self.bytes == QUOTE)
        first = np.flatnonzero(np.diff(at, prepend=-2) > 1)
        length = np.diff(first, append=at.size)
        odd = (length & 1).astype(bool)
        start, length = at[first[odd]], length[odd]
        flips = self._is_boundary(start - 1)
        count = np.cumsum(flips)
        inside = ((count - np.maximum.accumulate(np.where(flips, 0, count))) & 1).astype(bool)
        changed = np.diff(inside, prepend=False)
        return np.where(inside, start, start + length - 1)[changed]

    @cached_property
    def line_ends(self) -> np.ndarray:
        """Position of the last byte of each line."""
        ends = np.flatnonzero(self.bytes == LF)
        returns = np.flatnonzero(self.bytes == CR)
        alone = returns[self.bytes.take(returns + 1, mode="clip") != LF]
        return np.sort(np.concatenate([ends, alone])) if alone.size else ends

    @cached_property
    def last_lines(self) -> np.ndarray:
        """The line on which each row ends, from 0."""
        return np.flatnonzero(self._is_outside(self.line_ends))

    @cached_property
    def first_lines(self) -> np.ndarray:
        return np.concatenate([[0], self.last_lines + 1])[:-1]

    @cached_property
    def bounds(self) -> np.ndarray:
        """Row i is bytes[bounds[i] : bounds[i + 1]], with its line end."""
        return np.concatenate([[0], self.line_ends[self.last_lines] + 1])

    def cell_counts(self) -> np.ndarray:
        separators = np.flatnonzero(self.bytes == self.separator)
        return np.diff(np.searchsorted(separators[self._is_outside(separators)], self.bounds)) + 1

    def blank_rows(self) -> np.ndarray:
        """Which rows hold nothing but separators, quotes and spaces."""
        is_content = self.bytes > SPACE
        is_content &= (self.bytes != self.separator) & (self.bytes != QUOTE)
        return ~np.logical_or.reduceat(is_content, self.bounds[:-1])

    def runaway_quote(self) -> int | None:
        """Position of a quote that swallows the next lines up to some other cell's opening quote."""
        opens, closes = self.quotes[:-1:2], self.quotes[1::2]
        odd_end = ~self._is_boundary(closes + 1)
        opens, closes = opens[odd_end], closes[odd_end]
        padded = (self.bytes[closes + 1] == SPACE) & self._is_boundary(closes + 2)
        runaway = opens[~padded & (self.line_of(opens) != self.line_of(closes))]
        return int(runaway[0]) if runaway.size else None

    def line_of(self, position: np.ndarray | int) -> np.ndarray:
        return np.asarray(np.searchsorted(self.line_ends, position))

    def _is_outside(self, positions: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.quotes, positions) & 1) == 0

    def _is_boundary(self, positions: np.ndarray) -> np.ndarray:
        byte = self.bytes.take(positions, mode="clip")
        beyond = (positions < 0) | (positions >= self.bytes.size)
        return (byte == self.separator) | (byte == LF) | (byte == CR) | beyond
