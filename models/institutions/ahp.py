"""The analytic hierarchy process: weights from comparisons of outputs in pairs.

`matrix[i, j]` says how many times more output i matters than output j, from 1/9 to 9.
"""

from dataclasses import dataclass

import numpy as np

CONSISTENCY_LIMIT = 0.1
# Saaty's 1980 table, by the number of outputs.
RANDOM_INDEX = dict(
    enumerate([0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.48, 1.56, 1.57, 1.59], start=3)
)


@dataclass(frozen=True)
class Priorities:
    weights: np.ndarray
    eigenvalue: float
    consistency_ratio: float

    @property
    def is_consistent(self) -> bool:
        return self.consistency_ratio < CONSISTENCY_LIMIT


@dataclass(frozen=True)
class Revision:
    """A comparison, turned so that `given` is at least 1, and what the other comparisons imply for it."""

    row: int
    column: int
    given: float
    suggested: float
    ratio_after: float


def priorities(matrix: np.ndarray) -> Priorities:
    """Weights and consistency of one matrix: (outputs, outputs)."""
    eigenvalue, weights = principal_eigenvector(matrix)
    return Priorities(weights, float(eigenvalue), float(_consistency_ratio(eigenvalue, len(matrix))))


def principal_eigenvector(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., outputs, outputs) -> the largest eigenvalue (...) and its vector, summing to 1 (..., outputs)."""
    power = matrices
    for _ in range(12):  # Every column of a high power of a positive matrix is its Perron vector.
        power = power @ power
        power /= power.sum(axis=(-2, -1), keepdims=True)
    vector = power.sum(axis=-1)
    return (matrices @ vector[..., None]).sum(axis=(-2, -1)), vector


def random_index(size: int) -> float:
    """The mean consistency index of random judgements: from the table, and simulated beyond its end."""
    if size in RANDOM_INDEX:
        return RANDOM_INDEX[size]
    steps = np.random.default_rng(0).integers(-8, 9, (100, size, size))
    eigenvalues, _ = principal_eigenvector(_reciprocal(steps))
    return float((eigenvalues.mean() - size) / (size - 1))


def combine(matrices: np.ndarray) -> np.ndarray:
    """The experts' geometric mean, which stays reciprocal: (experts, outputs, outputs) -> one matrix."""
    return np.exp(np.log(matrices).mean(axis=0))


def revisions(matrix: np.ndarray, most: int = 5) -> list[Revision]:
    """The comparisons most to blame, worst first, until revising them would make the matrix consistent.

    Each is the one whose revision lowers the ratio most, given the revisions before it. Among three
    outputs any one comparison could be the wrong one, so all three are given, as alternatives.
    """
    if len(matrix) == 3:
        return _single_revisions(matrix)
    found: list[Revision] = []
    matrix = matrix.copy()
    while len(found) < most and not priorities(matrix).is_consistent:
        best = _single_revisions(matrix)[0]
        matrix[best.row, best.column], matrix[best.column, best.row] = best.suggested, 1 / best.suggested
        found.append(best)
    return found


def _single_revisions(matrix: np.ndarray) -> list[Revision]:
    """Each comparison alone set to the step of the scale that the others imply, most helpful first."""
    size, logs = len(matrix), np.log(matrix)
    rows, columns = np.triu_indices(size, 1)
    rows, columns = np.where(matrix[rows, columns] < 1, [columns, rows], [rows, columns])
    through_others = (logs[rows].sum(1) - logs[columns].sum(1) - 2 * logs[rows, columns]) / (size - 2)
    implied = _to_ratio(np.rint(_to_steps(np.exp(through_others))).clip(-8, 8))
    trials = np.repeat(matrix[None], len(rows), axis=0)
    trials[np.arange(len(rows)), rows, columns] = implied
    trials[np.arange(len(rows)), columns, rows] = 1 / implied
    ratios = _consistency_ratio(principal_eigenvector(trials)[0], size).round(9)
    found = map(Revision, *(a.tolist() for a in (rows, columns, matrix[rows, columns], implied, ratios)))
    return sorted(found, key=lambda revision: revision.ratio_after)


def _consistency_ratio(eigenvalues: np.ndarray, size: int) -> np.ndarray:
    """CR = (λ - n) / (n - 1) / RI. Two outputs cannot be inconsistent."""
    if size < 3:
        return np.zeros_like(eigenvalues)
    return np.maximum(eigenvalues - size, 0) / (size - 1) / random_index(size)


def shifted_weights(matrix: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """Weights when each comparison moves a step down the scale, a step up or stays: (draws, outputs)."""
    shifts = np.random.default_rng(seed).integers(-1, 2, (draws, *matrix.shape))
    return principal_eigenvector(_reciprocal((_to_steps(matrix) + shifts).clip(-8, 8)))[1]


def _to_steps(ratios: np.ndarray) -> np.ndarray:
    """1/9 ... 1/2, 1, 2 ... 9 as -8 ... -1, 0, 1 ... 8."""
    return np.where(ratios >= 1, ratios - 1, 1 - 1 / ratios)


def _to_ratio(steps: np.ndarray) -> np.ndarray:
    return (1.0 + np.abs(steps)) ** np.sign(steps)


def _reciprocal(steps: np.ndarray) -> np.ndarray:
    """Whole matrices from the steps in their upper triangles."""
    upper = np.triu(steps, 1)
    return _to_ratio(upper - upper.swapaxes(-1, -2))
