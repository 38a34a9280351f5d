"""Institutions with like inputs, and what they show to be within one's reach."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from models.institutions.indicators import is_category
from models.institutions.scoring import comparisons

MIN_LIKE, MAX_LIKE = 7, 20
SIZE_WEIGHT = 2.0  # against all the other amounts together
CATEGORY_WEIGHT = 0.35  # so another category is as far as a quarter of the order of size
MIN_KIND, MIN_LACKING = 10, 0.98


def like_institutions(
    inputs: np.ndarray, outputs: np.ndarray, sizes: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The √n rows of each row's cohort that are nearest to it, nearest first: (rows, places), -1 for none.

    inputs (rows, inputs) are those other than size. A kind that lacks one of the outputs is far from
    the other rows.
    """
    is_coded = np.array([is_category(column) for column in inputs.T], dtype=bool)
    amounts = inputs[:, ~is_coded]
    categories = [column == code for column in inputs[:, is_coded].T for code in np.unique(column)]
    kinds = {found.rows.tobytes(): found.rows for found in absences(inputs, outputs)}
    points = np.column_stack(
        [
            SIZE_WEIGHT * _percentiles(sizes[:, None]),
            np.isnan(sizes),
            _percentiles(amounts) / np.sqrt(amounts.shape[1] or 1),
            *(CATEGORY_WEIGHT * rows for rows in categories),
            *(SIZE_WEIGHT * rows for rows in kinds.values()),
        ]
    )
    like = np.full((len(inputs), MAX_LIKE + 1), -1)
    for rows, peers in comparisons(np.ones(len(inputs), dtype=bool), groups):
        count = min(len(peers), int(np.clip(round(np.sqrt(len(peers))), MIN_LIKE, MAX_LIKE)) + 1)
        nearest = peers[KDTree(points[peers]).query(points[rows], range(1, count + 1))[1]]
        like[rows, :count] = np.where(nearest == rows[:, None], -1, nearest)
    return like


def best_among(like: np.ndarray, outputs: np.ndarray, sizes: np.ndarray, grows: np.ndarray) -> np.ndarray:
    """The best value of each row's like institutions: (rows, outputs), NaN where none of them has one.

    Where an output `grows` with size (outputs,), a value counts for no more than it would at the row's size.
    """
    best = np.full(outputs.shape, np.nan)
    for others in like.T:
        theirs = np.where(others[:, None] >= 0, outputs[others], np.nan)
        # One of unknown size may be a giant, so it shows nothing to one whose size is known.
        resized = theirs * np.where(grows & np.isfinite(sizes)[:, None], (sizes / sizes[others])[:, None], 1)
        best = np.fmax(best, np.minimum(theirs, resized))
    return best


@dataclass(frozen=True)
class Absence:
    """A kind of institution that does not have an output, as those with no doctorate have no theses."""

    output: int
    input: int
    value: float  # what that input is for this kind; NaN for empty
    rows: np.ndarray  # (rows,), true for this kind


def absences(inputs: np.ndarray, outputs: np.ndarray) -> Iterator[Absence]:
    """Kinds in which next to nobody has an output that most of the others have."""
    is_known, has_some = np.isfinite(outputs), outputs > 0
    for number, column in enumerate(inputs.T):
        codes = np.unique(column[np.isfinite(column)]).tolist() if is_category(column) else [0.0]
        for value, rows in [(np.nan, np.isnan(column)), *((code, column == code) for code in codes)]:
            inside, outside = is_known[rows].sum(axis=0), is_known[~rows].sum(axis=0)
            is_lacking = (inside >= MIN_KIND) & ((outputs[rows] == 0).sum(axis=0) >= MIN_LACKING * inside)
            for output in np.flatnonzero(is_lacking & (has_some[~rows].sum(axis=0) > outside / 2)):
                yield Absence(int(output), number, value, rows)


def _percentiles(table: np.ndarray) -> np.ndarray:
    ranks = rankdata(table, axis=0, nan_policy="omit") - 0.5
    return np.nan_to_num(ranks / np.isfinite(table).sum(axis=0).clip(min=1), nan=0.5)
