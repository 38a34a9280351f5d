"""Scores and the four grades. Outputs are turned so that more is better, with NaN where empty."""

from collections.abc import Callable, Iterator

import numpy as np

GRADES = ("poor", "medium", "good", "excellent")
CUTS = np.array([0.25, 0.5, 0.75])
MIN_GROUP_SIZE = 5
MIN_KNOWN_WEIGHT = 0.5


class Ranks:
    """One output among its peers, as rank ÷ count. Ties share their mean rank."""

    def __init__(self, peers: np.ndarray) -> None:
        self.values, ties = np.unique(peers, return_counts=True)
        self.count = len(peers)
        self.levels = (ties.cumsum() - (ties - 1) / 2) / self.count

    def level(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, self.levels)

    def reach(self, values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least value that a peer has which gives the wanted level, or the best; and its level."""
        joined = self.levels - 0.5 / self.count  # One fewer below, and one more tied.
        rung = joined.searchsorted(wanted).clip(max=len(joined) - 1)
        return self.values[rung], joined[rung]


class MinMax:
    """One output among its peers, from the least (0) to the greatest (1). All alike is 0.5."""

    def __init__(self, peers: np.ndarray) -> None:
        ordered = np.sort(peers)
        self.least, self.second, self.greatest = ordered[0], ordered[:2][-1], ordered[-1]

    def level(self, values: np.ndarray) -> np.ndarray:
        span = self.greatest - self.least
        return (values - self.least) / span if span else np.full(len(values), 0.5)

    def reach(self, values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floor = np.where(values == self.least, self.second, self.least)  # The least takes the floor with it.
        level = wanted.clip(0, 1)
        return floor * (1 - level) + self.greatest * level, np.where(floor < self.greatest, level, 0.5)


Ruler = Ranks | MinMax
Normalisation = Callable[[np.ndarray], Ruler]
NORMALISATIONS: dict[str, Normalisation] = {"rank": Ranks, "min-max": MinMax}


def cohorts(groups: np.ndarray) -> np.ndarray:
    """Group numbers, with -1 for rows that are compared with the whole study: those of no or a tiny group."""
    _, group, members = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(members[group] >= MIN_GROUP_SIZE, groups, -1)


def rulers(
    outputs: np.ndarray, groups: np.ndarray, normalisation: Normalisation
) -> Iterator[tuple[np.ndarray, int, Ruler]]:
    """For each cohort and output: the rows that have a value, the column, and what they are measured by."""
    cohort_of, is_known = cohorts(groups), np.isfinite(outputs)
    for cohort in np.unique(cohort_of):
        members = np.flatnonzero(cohort_of == cohort)
        for column in range(outputs.shape[1]):
            rows = members[is_known[members, column]]
            if len(rows):
                has_peers = cohort >= 0 and len(rows) >= MIN_GROUP_SIZE
                yield rows, column, normalisation(outputs[rows if has_peers else is_known[:, column], column])


def normalise(outputs: np.ndarray, groups: np.ndarray, normalisation: Normalisation) -> np.ndarray:
    """(rows, outputs), (rows,) -> levels from 0 to 1 (rows, outputs)."""
    levels = np.full(outputs.shape, np.nan)
    for rows, column, ruler in rulers(outputs, groups, normalisation):
        levels[rows, column] = ruler.level(outputs[rows, column])
    return levels


def shares(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weights, spread over the outputs that it has. NaN when those weigh under half."""
    known = np.isfinite(levels) * weights
    total = known.sum(axis=1, keepdims=True)
    return known / np.where(total >= MIN_KNOWN_WEIGHT - 1e-9, total, np.nan)


def score(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, outputs), (outputs,) -> (rows,). Rounded, so that a score on a cut is not just below it."""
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
