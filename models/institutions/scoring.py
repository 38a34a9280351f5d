"""Scores and the four grades. Outputs are turned so that more is better, with NaN where empty."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

GRADES = ("poor", "medium", "good", "excellent")
CUTS = np.array([0.25, 0.5, 0.75])
MIN_GROUP_SIZE = 5
MIN_KNOWN_WEIGHT = 0.5


class Ruler(Protocol):
    """Turns one output into levels from 0 to 1. `own` are the values of some of the peers that made it."""

    def level(self, own: np.ndarray) -> np.ndarray: ...

    def level_at(self, own: np.ndarray, raised: np.ndarray) -> np.ndarray:
        """The level that each would have with a higher value, if the others stood still."""

    def reach(self, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The least value that gives each the wanted level, or else the best peer's."""

    @property
    def median(self) -> float | np.ndarray: ...


class Ranks:
    """One output among its peers, as rank ÷ count. Ties share their mean rank."""

    def __init__(self, peers: np.ndarray) -> None:
        self.peers, self.median = np.sort(peers), float(np.median(peers))
        self.rungs = np.unique(peers)
        self.rung_levels = self.level_at(self.rungs, self.rungs)

    def level(self, own: np.ndarray) -> np.ndarray:
        return self.level_at(own, own) + 0.5 / len(self.peers)

    def level_at(self, own: np.ndarray, raised: np.ndarray) -> np.ndarray:
        # It leaves those below it one fewer, and joins any that it ties with.
        below, not_above = self.peers.searchsorted(raised, "left"), self.peers.searchsorted(raised, "right")
        return (below + not_above) / 2 / len(self.peers)

    def reach(self, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return self.rungs.take(self.rung_levels.searchsorted(wanted), mode="clip")


class MinMax:
    """One output among its peers, from the least (0) to the greatest (1). All alike is 0.5."""

    def __init__(self, peers: np.ndarray) -> None:
        ordered, self.median = np.sort(peers), float(np.median(peers))
        self.least, self.second, self.greatest = ordered[0], ordered[:2][-1], ordered[-1]

    def level(self, own: np.ndarray) -> np.ndarray:
        span = self.greatest - self.least
        return (own - self.least) / span if span else np.full(len(own), 0.5)

    def level_at(self, own: np.ndarray, raised: np.ndarray) -> np.ndarray:
        floor = np.minimum(self._floor(own), raised)
        span = np.maximum(self.greatest, raised) - floor
        return np.divide(raised - floor, span, out=np.full(len(own), 0.5), where=span > 0)

    def reach(self, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        level = wanted.clip(0, 1)
        return self._floor(own) * (1 - level) + self.greatest * level

    def _floor(self, own: np.ndarray) -> np.ndarray:
        return np.where(own == self.least, self.second, self.least)  # The least takes the floor with it.


Normalisation = Callable[[np.ndarray], Ruler]
NORMALISATIONS: dict[str, Normalisation] = {"rank": Ranks, "min-max": MinMax}
Measure = tuple[np.ndarray, int, Ruler]
"""Some rows, an output's column, and what those cells are measured by."""


def cohorts(groups: np.ndarray) -> np.ndarray:
    """Group numbers, with -1 for rows that are compared with the whole study: those of no or a tiny group."""
    _, group, members = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(members[group] >= MIN_GROUP_SIZE, groups, -1)


def comparisons(is_known: np.ndarray, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each cohort: its rows that have a value, and the rows that they are compared with."""
    cohort_of = cohorts(groups)
    for cohort in np.unique(cohort_of[is_known]):
        rows = np.flatnonzero(is_known & (cohort_of == cohort))
        yield rows, rows if cohort >= 0 and len(rows) >= MIN_GROUP_SIZE else np.flatnonzero(is_known)


def measures(outputs: np.ndarray, groups: np.ndarray, normalisation: Normalisation) -> list[Measure]:
    """The paper's: each output as it stands, against its cohort."""
    return [
        (rows, column, normalisation(values[peers]))
        for column, values in enumerate(outputs.T)
        for rows, peers in comparisons(np.isfinite(values), groups)
    ]


def measure(outputs: np.ndarray, by: Iterable[Measure]) -> np.ndarray:
    """(rows, outputs) -> levels from 0 to 1 (rows, outputs)."""
    levels = np.full(outputs.shape, np.nan)
    for rows, column, ruler in by:
        levels[rows, column] = ruler.level(outputs[rows, column])
    return levels


def normalise(outputs: np.ndarray, groups: np.ndarray, normalisation: Normalisation) -> np.ndarray:
    return measure(outputs, measures(outputs, groups, normalisation))


def shares(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weights, spread over the outputs that it has. NaN when those weigh under half.

    `weights` is (outputs,), or (rows, outputs) with 0 where an output does not count for a row.
    """
    known = np.isfinite(levels) * weights
    total = known.sum(axis=1, keepdims=True)
    is_enough = (total > 0) & (total >= MIN_KNOWN_WEIGHT * weights.sum(axis=-1, keepdims=True) - 1e-9)
    return known / np.where(is_enough, total, np.nan)


def score(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, outputs) -> (rows,). Rounded, so that a score on a cut is not just below it."""
    return (np.nan_to_num(levels) * shares(levels, weights)).sum(axis=1).round(10)


def grade(scores: np.ndarray) -> np.ndarray:
    """Indices into GRADES, and -1 for no score. A score on a cut takes the higher grade."""
    return np.where(np.isnan(scores), -1, np.digitize(scores, CUTS))


def stability(levels: np.ndarray, weights: np.ndarray, shifted: np.ndarray) -> np.ndarray:
    """Under shifted weights (draws, outputs): the share of draws that keep each row's grade, then the
    5th and 95th percentiles of its score. (3, rows)."""
    scores = score(levels, weights)
    result = np.full((3, len(levels)), np.nan)
    for rows in np.array_split(np.flatnonzero(np.isfinite(scores)), len(levels) // 2048 + 1):
        known = np.isfinite(levels[rows])
        drawn = ((np.nan_to_num(levels[rows]) @ shifted.T) / (known @ shifted.T)).round(10)
        result[0, rows] = (grade(drawn) == grade(scores[rows])[:, None]).mean(axis=1)
        result[1:, rows] = np.quantile(drawn, [0.05, 0.95], axis=1)
    return result


def places(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """1 for the best score of a cohort. Equal scores share the better place."""
    cohort_of, place = cohorts(groups), np.zeros(len(scores), dtype=int)
    for cohort in np.unique(cohort_of):
        is_member = cohort_of == cohort
        rivals = np.sort(-scores[is_member] if cohort >= 0 else -scores)
        place[is_member] = rivals.searchsorted(-scores[is_member]) + 1
    return place
