"""Abilities from answers, and INEP's rule for turning them into ENEM scores."""

from dataclasses import dataclass

import numpy as np
import torch

from models.irt.items import ItemParameters
from models.irt.posterior import AbilityGrid, ResponseMatrix

# The grid and the constants that give INEP's published scores, as in the R package microEnem.
ENEM_GRID = AbilityGrid.normal(points=40, reach=4.0)
# Scores are published to 0.1, so two that agree can still round to neighbouring values.
TOLERANCE = 0.1 + 1e-6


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


@dataclass(frozen=True)
class Abilities:
    """Each array is float32 (students,)."""

    theta: np.ndarray  # the posterior mean (EAP)
    se: np.ndarray  # the posterior standard deviation
    log_likelihood: np.ndarray  # marginal, of the student's answers
    person_fit: np.ndarray  # lz: about standard normal, and far below 0 for an unlikely pattern


def estimate_abilities(
    correct: np.ndarray, params: ItemParameters, grid: AbilityGrid = ENEM_GRID
) -> Abilities:
    """`correct` is int8 (students, items): 1 right, 0 wrong, -1 not presented."""
    answers = ResponseMatrix(correct)
    right, wrong = params.log_probabilities(grid.theta)
    chance = np.exp(right)
    expected = chance * right + (1 - chance) * wrong
    variance = chance * (1 - chance) * (right - wrong) ** 2
    # Person fit compares a pattern's log-likelihood with its mean and variance at the nearest grid point.
    fit_tables = [answers.table(right - expected, wrong - expected), answers.table(variance, variance)]
    surprise, spread = (answers.tensor(table) for table in fit_tables)
    spread = spread[:, answers.items :].contiguous()
    powers = answers.tensor(np.stack([grid.theta, grid.theta**2]))
    lowest, step = grid.theta[0], grid.theta[1] - grid.theta[0]
    result = powers.new_empty((4, answers.students))
    for block in answers.posteriors(params, grid):
        mean, square = powers @ block.weights
        nearest = ((mean - lowest) / step).round_().long()
        excess = surprise.index_select(0, nearest).mul_(block.design).sum(dim=1)
        scatter = spread.index_select(0, nearest).mul_(block.design[:, answers.items :]).sum(dim=1)
        se = (square - mean**2).clamp_(min=0).sqrt_()
        result[:, block.rows] = torch.stack([mean, se, block.log_likelihood, excess * scatter.rsqrt_()])
    return Abilities(*result.cpu().numpy())


def agrees(score: np.ndarray, official: np.ndarray) -> np.ndarray:
    """Whether each score reproduces the official one. False where either is missing."""
    return np.abs(score - np.round(official.astype(np.float64), 1)) <= TOLERANCE
