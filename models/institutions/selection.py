"""Backward elimination of inputs by neighbourhood entropy.

The paper names no distance, δ or stopping rule. Here the distance is Chebyshev's on percentile ranks, δ gives
the typical row √n neighbours, and elimination stops where the curve breaks (see `break_point`). Entropy is
blind to the grade, so the input that says most about the grade is never eliminated.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency, rankdata
from scipy.stats.contingency import crosstab

from models.institutions.entropy import (
    entropy,
    mutual_information,
    neighbourhoods,
    sizes,
    sizes_without_each,
)

MAX_ROWS = 2500  # The relations grow with the square of the rows, so a larger table is thinned evenly.
WIDEST_DELTA = 0.6
TIE = 0.1
CLIFF = 0.3
REPEATED = 0.25


@dataclass(frozen=True)
class InputSelection:
    """Each array but `relevance` is in elimination order, and ends with the last input standing."""

    order: np.ndarray
    entropy: np.ndarray  # of this input together with all that follow it
    novelty: np.ndarray  # the entropy lost with this input, as a share of what it would add if unrelated
    relevance: np.ndarray  # each input's NMI with the grade, in the table's order
    dropped: int
    delta: float

    @property
    def is_kept(self) -> np.ndarray:
        return np.argsort(self.order) >= self.dropped


def select(inputs: np.ndarray, grades: np.ndarray) -> InputSelection:
    """inputs (rows, inputs) with NaN where empty, grades (rows,) as integers."""
    rows = _evenly(np.lexsort([grades, *inputs.T]), MAX_ROWS)
    inputs, grades = inputs[rows], grades[rows]
    known = np.isfinite(inputs).sum(axis=0)
    ranks = (rankdata(inputs, axis=0, nan_policy="omit") - 0.5) / known.clip(min=1)
    delta = radius(ranks)
    # Yes and no are as far apart as two values can be, though their ranks differ by only a half.
    is_yes_no = np.array([len(np.unique(column[np.isfinite(column)])) == 2 for column in inputs.T])
    ranks[:, is_yes_no] *= 2
    ranks[np.isnan(ranks) & _emptiness_tells(inputs, grades)] = -1  # A value of its own, far from all others.
    relations = [neighbourhoods(column, delta) for column in ranks.T]
    same_grade = neighbourhoods(grades, 0)
    relevance = np.array([mutual_information(relation, same_grade) for relation in relations])
    own_sizes = np.array([sizes(relation) for relation in relations])
    chance_near = (own_sizes - 1) / max(len(rows) - 1, 1)
    # Small neighbourhoods seem informative by chance (Miller and Madow's bias), which would slight a yes/no.
    bias = (len(np.unique(grades)) - 1) / (2 * np.log(2)) * (1 / own_sizes).mean(axis=1)
    bearing = (relevance - bias).round(9)

    left, order, curve, novelties = list(range(len(relations))), [], [], []
    while left:
        remaining = [relations[column] for column in left]
        curve.append(entropy(sizes(reduce(np.bitwise_and, remaining))))
        without = sizes_without_each(remaining) if len(left) > 1 else np.full((1, len(rows)), len(rows))
        loss = curve[-1] - entropy(without)
        # Each input is held to what its own spread of values could add: a yes/no has one bit at most.
        unrelated = entropy(1 + (without - 1) * chance_near[left]) - entropy(without)
        novelty = loss / unrelated.clip(min=1e-9)
        is_protected = np.array(left) == bearing.argmax()
        is_tied = novelty <= novelty.min(where=~is_protected, initial=np.inf) + TIE
        weakest = np.lexsort([loss, bearing[left], ~is_tied, is_protected])[0]
        order.append(left.pop(weakest))
        novelties.append(novelty[weakest])
    steps = np.array(novelties)
    return InputSelection(np.array(order), np.array(curve), steps, relevance, break_point(steps), delta)


def radius(ranks: np.ndarray) -> float:
    """The δ at which the median row has √n neighbours on all inputs, well short of saturating the entropy."""
    filled = np.nan_to_num(ranks, nan=0.5)
    distances = cdist(_evenly(filled, 256), filled, "chebyshev")
    nearest = min(int(np.sqrt(len(ranks))), len(ranks) - 1)
    return float(np.clip(np.median(np.partition(distances, nearest)[:, nearest]), 0.05, WIDEST_DELTA)) + 1e-9


def break_point(novelty: np.ndarray) -> int:
    """How many inputs to drop: those before the largest jump in novelty, if it is a cliff.

    A curve that climbs smoothly has no break, and gives up only the inputs that are mostly repeated.
    """
    highest = np.maximum.accumulate(novelty.clip(max=1))
    repeated = int((highest[:-1] < REPEATED).sum())
    jumps = np.diff(highest, prepend=0)
    return max(repeated, int(jumps.argmax())) if jumps.max() >= CLIFF else repeated


def _emptiness_tells(inputs: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """Inputs whose being empty goes with the grade, as a doctorate's first year does: (inputs,)."""
    tables = [crosstab(is_empty, grades).count for is_empty in np.isnan(inputs).T]
    return np.array([chi2_contingency(table).pvalue < 0.001 for table in tables])


def _evenly(rows: np.ndarray, max_rows: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(max_rows, len(rows))).round().astype(int)]
