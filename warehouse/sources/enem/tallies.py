"""Running sums for each booklet, from which the input checks judge a year."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.responses.blocks import Booklet, key_planes
from warehouse.schema.exams.sheets import PLACES, SHEET_OPTIONS, sheet_columns
from warehouse.sources.enem.loaded import LoadedShard

KINDS = UNSCORED, SCORED, ZERO, BLANK = range(4)
MIN_SHEETS = 10  # for a correlation to mean something
STRIDE = 1 << 16  # rows that stay in the cache


class Tallies:
    def __init__(self, items: pa.Table, booklets: Sequence[Booklet]) -> None:
        keys = pc.index_in(items["answer_key"], pa.array(SHEET_OPTIONS)).fill_null(-1).to_numpy()
        self.keys = key_planes(np.stack([keys[each.items] for each in booklets])).T.copy()
        # For each booklet, its sheets by the number right and by kind; and sums of the scored ones' scores.
        self.counts = np.zeros((len(booklets), PLACES + 1, len(KINDS)), np.int64)
        self.scores = np.zeros(self.counts.shape)
        self.squares = np.zeros(self.counts.shape)
        self.lock = Lock()

    def add(self, shard: LoadedShard, area: str, booklet: np.ndarray) -> None:
        """`booklet` (rows,) is negative where there is no sheet to count."""
        score, low, middle, high = (shard.numbers(name) for name in sheet_columns(area))
        for start in range(0, len(booklet), STRIDE):
            rows = np.flatnonzero(booklet[start : start + STRIDE] >= 0) + start
            self._add(booklet[rows].astype(np.intp), score[rows], low[rows], middle[rows], high[rows])

    def _add(self, booklet: np.ndarray, score: np.ndarray, *planes: np.ndarray) -> None:
        missed = self.keys[3].take(booklet)
        for plane, key in zip(planes, self.keys, strict=False):
            missed |= plane ^ key.take(booklet)
        is_blank = (planes[0] == planes[1]) & (planes[1] == planes[2])
        kind = np.where(is_blank, BLANK, SCORED * (score > 0) + ZERO * (score == 0))
        cell = (booklet * (PLACES + 1) + PLACES - np.bitwise_count(missed)) * len(KINDS) + kind
        # Whole tenths add up exactly, so the order of the rows cannot show in the result.
        tenths = np.rint(score * 10)
        for totals, values in ((self.counts, None), (self.scores, tenths), (self.squares, tenths * tenths)):
            sums = np.bincount(cell, values, totals.size).reshape(totals.shape)
            with self.lock:
                totals += sums

    def row(self, booklet: int) -> dict[str, float | None]:
        """The booklet's figures in core.booklets."""
        counts, right = self.counts[booklet], np.arange(PLACES + 1)
        sheets, scores = counts[:, SCORED], self.scores[booklet, :, SCORED]
        n, x, xx, y, xy = map(
            int, (sheets.sum(), sheets @ right, sheets @ right**2, scores.sum(), scores @ right)
        )
        spread = (n * xx - x * x) * (n * int(self.squares[booklet, :, SCORED].sum()) - y * y)
        answered = int(counts.sum() - counts[:, BLANK].sum())
        return {
            "sheets": int(counts.sum()),
            "blank_sheets": int(counts[:, BLANK].sum()),
            "zero_scores": int(counts[:, ZERO].sum()),
            "share_correct": int(counts.sum(axis=1) @ right) / (PLACES * answered) if answered else None,
            "score_correlation": (n * xy - x * y) / spread**0.5 if spread and n >= MIN_SHEETS else None,
        }
