"""Abilities from answers."""

from dataclasses import dataclass

import numpy as np
import torch

from models.irt.items import ItemParameters
from models.irt.posterior import ResponseMatrix
from models.irt.scales import ENEM_GRID, AbilityGrid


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
