"""The grid on which ability is integrated, and the scales on which it is reported."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class AbilityGrid:
    """Abilities and the log of their prior weights, each (points,)."""

    theta: np.ndarray
    log_prior: np.ndarray

    @classmethod
    def normal(cls, points: int, reach: float, mean: float = 0.0, spread: float = 1.0) -> "AbilityGrid":
        """Even points within `reach` standard deviations of the mean of a normal population."""
        z = np.linspace(-reach, reach, points)
        return cls(mean + spread * z, -0.5 * z**2 - np.log(np.exp(-0.5 * z**2).sum()))


# The grid and the constants that give INEP's published scores, as in the R package microEnem.
ENEM_GRID = AbilityGrid.normal(points=40, reach=4.0)
# Scores are published to 0.1, so two that agree can still round to neighbouring values.
TOLERANCE = 0.1 + 1e-6
# A scoring key is a booklet's when it reproduces this share of its students.
REPRODUCED = 0.99


@dataclass(frozen=True)
class Scale:
    """score = slope θ + intercept."""

    slope: float
    intercept: float

    def score(self, theta: np.ndarray) -> np.ndarray:
        return np.round(self.slope * np.asarray(theta, dtype=np.float64) + self.intercept, 1)

    def theta(self, score: np.ndarray) -> np.ndarray:
        return (score - self.intercept) / self.slope


ENEM_SCALES = {
    "CN": Scale(113.102, 501.144),
    "CH": Scale(112.310, 501.489),
    "LC": Scale(108.086, 499.978),
    "MT": Scale(129.646, 500.020),
}
OWN_SCALE = Scale(100.0, 500.0)


def agrees(score: np.ndarray, official: np.ndarray) -> np.ndarray:
    """Whether each score reproduces the official one. False where either is missing."""
    return np.abs(score - np.round(official.astype(np.float64), 1)) <= TOLERANCE
