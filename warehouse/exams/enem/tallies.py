"""Running sums for each booklet, from which the input checks judge a year."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.exams.enem.loaded import LoadedShard
from warehouse.exams.parts import PLACES, SHEET_OPTIONS, Booklet, key_planes, sheet_columns


class Tallies:
    def __init__(self, items: pa.Table, booklets: Sequence[Booklet]) -> None:
        keys = pc.index_in(items["answer_key"], pa.array(SHEET_OPTIONS)).fill_null(-1).to_numpy()
        self.keys = key_planes(np.stack([keys[each.items] for each in booklets])).T.copy()
        self.sheets, self.blank, self.zero, self.right = np.zeros((4, len(booklets)), np.int64)
        # Over the sheets that have a score: the sums of 1, x, y, xx, xy and yy, with x the number right.
        self.moments = np.zeros((6, len(booklets)))

    def add(self, shard: LoadedShard, area: str, booklet: np.ndarray) -> None:
        """`booklet` (rows,) is -1 where there is no sheet to count."""
        rows = np.flatnonzero(booklet >= 0)
        booklet = booklet[rows].astype(np.intp)
        score, low, middle, high = (shard.numbers(name)[rows] for name in sheet_columns(area))
        missed = self.keys[3][booklet]
        for plane, key in zip((low, middle, high), self.keys, strict=False):
            missed |= plane ^ key[booklet]
        right = (PLACES - np.bitwise_count(missed)).astype(float)
        is_blank = (low == middle) & (middle == high)

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(booklet, values, len(self.sheets))

        self.sheets += total(None)
        self.blank += total(is_blank).astype(int)
        self.zero += total(~is_blank & (score == 0)).astype(int)
        self.right += total(right).astype(int)
        is_scored = ~is_blank & (score > 0)
        # Whole tenths add up exactly, so the order of the rows cannot show in the result.
        x, y = right * is_scored, np.where(is_scored, np.rint(score * 10), 0)
        self.moments += [total(values) for values in (is_scored, x, y, x * x, x * y, y * y)]

    def row(self, booklet: int) -> dict[str, float | None]:
        """The booklet's figures in core.booklets."""
        n, x, y, xx, xy, yy = map(int, self.moments[:, booklet])
        spread = (n * xx - x * x) * (n * yy - y * y)
        answered = int(self.sheets[booklet] - self.blank[booklet])
        return {
            "sheets": int(self.sheets[booklet]),
            "blank_sheets": int(self.blank[booklet]),
            "zero_scores": int(self.zero[booklet]),
            "share_correct": int(self.right[booklet]) / (PLACES * answered) if answered else None,
            "score_correlation": (n * xy - x * y) / spread**0.5 if spread else None,
        }
