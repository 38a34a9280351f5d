"""The marginal likelihood of item parameters, with its gradient and its information matrix.

Parameters here are (items, 3) rows of slope, intercept and logit of c, on a standard normal population.
A score (the derivative of one answer's log-likelihood at one ability) is `(answer - P) / P * factor`.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit, logit
from torch import Tensor

from models.irt.items import ItemParameters
from models.irt.posterior import ResponseMatrix
from models.irt.scales import AbilityGrid
from models.irt.sparse_responses import SparseResponses

# Past this many items, the information matrix keeps only each item's own block.
MAX_COUPLED_ITEMS = 200


@dataclass(frozen=True)
class Counts:
    """Expected numbers of students at each ability, each (points, items)."""

    right: np.ndarray
    presented: np.ndarray
    log_likelihood: float


def expected_counts(
    answers: ResponseMatrix | SparseResponses, params: ItemParameters, grid: AbilityGrid
) -> Counts:
    """The E-step. Blocks are float32 and their sums float64."""
    if isinstance(answers, SparseResponses):
        return Counts(*answers.counts(params, grid))
    sums = answers.tensor(np.zeros((len(grid.theta), answers.columns))).double()
    log_likelihood = sums.new_zeros(())
    for block in answers.posteriors(params, grid):
        sums += block.weights @ block.design
        log_likelihood += block.log_likelihood.sum(dtype=torch.float64)
    counts = sums.cpu().numpy()
    return Counts(counts[:, : answers.items], counts[:, answers.presented_column], log_likelihood.item())


def from_coefficients(coefficients: np.ndarray) -> ItemParameters:
    slope, intercept, guessing = coefficients.T
    return ItemParameters(slope, -intercept / slope, expit(guessing))


def to_coefficients(params: ItemParameters) -> np.ndarray:
    return np.column_stack([params.a, -params.a * params.b, logit(params.c.clip(1e-6))])


def score_tables(params: ItemParameters, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Derivatives of the log-probabilities of a right and of a wrong answer, each (3, points, items)."""
    rising = expit(params.logit(theta))
    factor = np.stack([rising * theta[:, None], rising, np.broadcast_to(params.c, rising.shape)])
    right, wrong = params.log_probabilities(theta)
    return np.nan_to_num(factor * np.exp(np.minimum(wrong - right, 600))), np.nan_to_num(-factor)


def value_and_gradient(
    answers: ResponseMatrix | SparseResponses, coefficients: np.ndarray, grid: AbilityGrid
) -> tuple[float, np.ndarray]:
    """The log-likelihood and its gradient, (items, 3)."""
    params = from_coefficients(coefficients)
    counts = expected_counts(answers, params, grid)
    right, wrong = score_tables(params, grid.theta)
    gradient = (counts.right * right + (counts.presented - counts.right) * wrong).sum(axis=1)
    return counts.log_likelihood, gradient.T


class Scores:
    """Sums of scores over the grid, for each student and parameter."""

    def __init__(
        self, answers: ResponseMatrix, params: ItemParameters, grid: AbilityGrid, kinds: int = 3
    ) -> None:
        right, wrong = (table[:kinds] for table in score_tables(params, grid.theta))
        self.answers = answers
        self.gain, self.base = answers.tensor(right - wrong), answers.tensor(wrong)

    def __call__(self, weights: Tensor, design: Tensor) -> Tensor:
        """(points, students) weights -> (students, kinds, items)."""
        kinds, points, items = self.gain.shape
        gain, base = (
            (weights.T @ table.permute(1, 0, 2).reshape(points, -1)).view(-1, kinds, items)
            for table in (self.gain, self.base)
        )
        if len(self.answers.gaps):
            base *= design[:, None, self.answers.presented_column]
        return base.addcmul_(gain, design[:, None, :items])


def information(
    answers: ResponseMatrix, coefficients: np.ndarray, grid: AbilityGrid, *, observed: bool = False
) -> sparse.csr_array:
    """(3 items, 3 items), ordered as `coefficients.T.ravel()`.

    By default the cross-product of the students' scores, which is cheap and never indefinite. `observed`
    gives the negative Hessian itself (Louis's identity), which few students need for true errors.
    """
    params, items = from_coefficients(coefficients), answers.items
    kinds = 3 if params.c.any() else 2
    scores = Scores(answers, params, grid, kinds)
    coupled = items <= MAX_COUPLED_ITEMS
    total = answers.tensor(np.zeros((kinds * items,) * 2 if coupled else (kinds, kinds, items))).double()
    for block in answers.posteriors(params, grid):
        mean = scores(block.weights, block.design)
        if not coupled:
            total += torch.stack([(mean * mean[:, kind, None]).sum(dim=0) for kind in range(kinds)])
            continue
        total += mean.flatten(1).T @ mean.flatten(1)
        if observed:
            total -= _products_between_items(scores, block.weights, block.design)
    own = total.cpu().numpy()
    if not coupled:
        matrix = _item_blocks(own)
    elif observed:
        matrix = sparse.csr_array(own) - _item_blocks(_own_curvature(answers, params, grid)[:kinds, :kinds])
    else:
        matrix = sparse.csr_array(own)
    matrix.resize(3 * items, 3 * items)
    return matrix


def information_if_known(
    answers: SparseResponses, coefficients: np.ndarray, grid: AbilityGrid
) -> sparse.csr_array:
    """As `information`, were the abilities known. It is too large for errors, but a good guide to steps."""
    params = from_coefficients(coefficients)
    presented = expected_counts(answers, params, grid).presented
    right, wrong = score_tables(params, grid.theta)
    return _item_blocks(-np.einsum("kqj,lqj->klj", right * presented, wrong))


def _products_between_items(scores: Scores, weights: Tensor, design: Tensor) -> Tensor:
    """Posterior mean of the product of two different items' scores, summed over students."""
    kinds, points, items = scores.gain.shape
    right, presented = design[:, :items], design[:, scores.answers.presented_column]
    # A score is gain * (answer - P), since P is -base / gain for every kind of parameter.
    chance = (-scores.base[1] / scores.gain[1]).nan_to_num()
    total = weights.new_zeros((kinds, items, kinds, items), dtype=torch.float64)
    for point in range(points):
        residual = right - presented * chance[point]
        products = ((residual.T * weights[point]) @ residual).fill_diagonal_(0)
        gain = scores.gain[:, point]
        total += gain[:, :, None, None] * products[None, :, None, :] * gain
    return total.view(kinds * items, -1)


def _own_curvature(answers: ResponseMatrix, params: ItemParameters, grid: AbilityGrid) -> np.ndarray:
    """Second derivatives of each answer's probability over that probability, summed: (3, 3, items)."""
    counts = expected_counts(answers, params, grid)
    right, wrong = score_tables(params, grid.theta)
    first = counts.right * right + (counts.presented - counts.right) * wrong
    bend = 1 - 2 * expit(params.logit(grid.theta))
    theta = grid.theta[:, None]
    slope, intercept, guessing = first
    second = [
        [slope * bend * theta, slope * bend, -slope * params.c],
        [slope * bend, intercept * bend, -intercept * params.c],
        [-slope * params.c, -intercept * params.c, guessing * (1 - 2 * params.c)],
    ]
    return np.sum(second, axis=2)


def _item_blocks(blocks: np.ndarray) -> sparse.csr_array:
    """(kinds, kinds, items) -> (kinds items, kinds items)."""
    return sparse.block_array([[sparse.diags_array(each) for each in row] for row in blocks], format="csr")
