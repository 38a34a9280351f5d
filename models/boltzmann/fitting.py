"""Fitting the machine by its likelihood, and choosing the number of traits by BIC.

The likelihood is extremely stiff in the directions that move or stretch the population. Those are
solved apart at every step: Λ and κ are whatever gives the traits mean 0 and covariance I. What is left
is tame enough for L-BFGS.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import softplus

from models.boltzmann.machine import BoltzmannMachine
from models.boltzmann.nodes import ResponsePatterns, draw_nodes, thin
from models.device import array, tensor
from models.irt.baseline import item_means

# Normal priors. Slopes on the first trait centre on 1, and everything else on 0.
INTERCEPT_SD, FIRST_SLOPE_SD, OTHER_SLOPE_SD = 3.0, 0.8, 0.6
# Over many items the machine's population can no longer be bell-shaped, so only the most seen are coupled.
MAX_COUPLED, COUPLED_SHARE = 256, 0.2
# By number of traits; the last holds from there on. Rows of exactly 2ⁿ values would collide in the cache.
FIT_NODES = (96, 528, 1040)
FRESH_NODES = 6  # times as many judge the result
KEPT_NODES = 2064  # and the first of those stay with the machine
MAX_STEPS = 300
SETTLED = 0.1  # a step that gains less log-likelihood than this ends the fit


@dataclass(frozen=True)
class Fit:
    machine: BoltzmannMachine
    log_likelihood: float  # on nodes that the optimiser never saw
    parameters: int
    bic: float
    steps: int
    converged: bool


def choose_traits(correct: np.ndarray, max_traits: int, seed: int = 0) -> tuple[Fit, list[Fit]]:
    """Add traits until BIC stops falling. Returns the best fit, and every fit tried."""
    fits = [fit_machine(correct, seed=seed)]
    while len(fits) < min(max_traits, correct.shape[1] // 3):
        fits.append(fit_machine(correct, fits[-1].machine, seed))
        if not fits[-1].bic < fits[-2].bic:
            return fits[-2], fits
    return fits[-1], fits


def fit_machine(correct: np.ndarray, smaller: BoltzmannMachine | None = None, seed: int = 0) -> Fit:
    """A machine with one trait more than `smaller`, or with one trait."""
    share = (correct >= 0).mean(axis=0)
    coupled = share >= COUPLED_SHARE
    coupled[np.argsort(-share, kind="stable")[MAX_COUPLED:]] = False
    start = _with_another_trait(correct, smaller)
    items, traits = len(start), start.shape[1] - 1
    count = FIT_NODES[min(traits, len(FIT_NODES)) - 1]
    objective = _Objective(correct, coupled, *draw_nodes(traits, count, seed))
    whiten = objective.whitening(start)

    def weights_at(step: np.ndarray) -> np.ndarray:
        return start + np.einsum("ijk,ik->ij", whiten, step.reshape(start.shape))

    def cost(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(weights_at(step))
        return -value, -np.einsum("ijk,ij->ik", whiten, gradient).ravel()

    # The optimiser's tolerance is relative, and an answer costs a little over half a nat.
    options = {"maxfun": MAX_STEPS, "ftol": SETTLED / (0.6 * objective.seen.sum() + 1), "maxcor": 20}
    result = minimize(cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    machine = _standard_machine(
        weights_at(result.x), coupled, *draw_nodes(traits, FRESH_NODES * count, seed + 1)
    )
    log_likelihood = float(machine.log_likelihood(correct).sum(dtype=np.float64))
    parameters = items * (traits + 1) - traits * (traits - 1) // 2
    bic = parameters * np.log(len(correct)) - 2 * log_likelihood
    machine = replace(machine, nodes=machine.nodes[:KEPT_NODES], log_volume=machine.log_volume[:KEPT_NODES])
    return Fit(machine, log_likelihood, parameters, float(bic), result.nfev, result.status != 1)


def shrunken_1pl(correct: np.ndarray) -> BoltzmannMachine:
    """What serves when answers are too few for more: equal slopes, and a normal population."""
    right, seen = (correct == 1).sum(axis=0), (correct >= 0).sum(axis=0)
    overall = (right.sum() + 1) / (seen.sum() + 2)
    share = (right + 2 * overall) / (seen + 2)
    # A share is an average over the population, which flattens a curve of slope 1 by about this factor.
    intercepts = np.log(share / (1 - share)) * np.sqrt(1 + np.pi / 8)
    weights = np.column_stack([intercepts, np.ones(len(share))])
    return _standard_machine(weights, np.zeros(len(share), bool), *draw_nodes(1, FIT_NODES[0], 0))


def _standard_machine(
    weights: np.ndarray, coupled: np.ndarray, nodes: np.ndarray, log_volume: np.ndarray
) -> BoltzmannMachine:
    population = _Population(nodes, log_volume)
    _, natural = population.standardise(tensor(weights[coupled]) @ population.design.T)
    traits = nodes.shape[1]
    precision = np.zeros((traits, traits))
    precision[np.triu_indices(traits)] = array(natural[traits:])
    precision, tilt = precision + precision.T, array(natural[:traits])
    return BoltzmannMachine(weights[:, 0], weights[:, 1:], coupled, precision, tilt, nodes, log_volume)


class _Population:
    """The distribution of the traits over fixed nodes."""

    def __init__(self, nodes: np.ndarray, log_volume: np.ndarray) -> None:
        first, second = np.triu_indices(nodes.shape[1])
        self.design = thin(tensor(np.column_stack([np.ones(len(nodes)), nodes])))
        # Under mean 0 and covariance I, each of these averages 0.
        moments = np.column_stack([nodes, nodes[:, first] * nodes[:, second] - (first == second)])
        self.moments, self.log_volume = tensor(moments, torch.float64), tensor(log_volume, torch.float64)
        self.normal = tensor(log_volume - 0.5 * (nodes**2).sum(axis=1), torch.float64)

    def standardise(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """From the coupled items' logits (items, nodes): log shares (nodes,), and the κ and Λ behind them."""
        density = softplus(logits).sum(dim=0, dtype=torch.float64) + self.log_volume
        shares = self.normal.softmax(dim=0)
        natural = self.regress(shares, shares * (density - self.normal - shares @ (density - self.normal)))
        for _ in range(100):  # Newton's method on the convex log G
            tilted = density - self.moments @ natural
            shares, log_total = tilted.softmax(dim=0), float(tilted.logsumexp(dim=0))
            step = self.regress(shares, shares)
            change = self.moments @ step
            if (gain := float(shares @ change)) < 1e-16:
                break
            length = 1.0
            while gain > 1e-6 and length > 1e-12 and (tilted - length * change).logsumexp(dim=0) > log_total:
                length /= 2
            natural = natural + length * step
        return (density - self.moments @ natural).log_softmax(dim=0), natural

    def regress(self, shares: Tensor, weighted: Tensor) -> Tensor:
        """Least squares on the moments, under `shares`, of a function given as shares times its values."""
        centred = self.moments - shares @ self.moments
        covariance = (centred.T * shares) @ centred
        covariance.diagonal().add_(1e-10)
        return torch.linalg.solve(covariance, weighted @ self.moments)


class _Objective:
    """The log posterior of the weights (items, 1 + traits), intercepts first, and its gradient."""

    def __init__(
        self, correct: np.ndarray, coupled: np.ndarray, nodes: np.ndarray, log_volume: np.ndarray
    ) -> None:
        self.sheets, self.population = ResponsePatterns(correct), _Population(nodes, log_volume)
        self.seen, self.coupled = (correct >= 0).sum(axis=0), tensor(coupled, torch.bool)
        others = nodes.shape[1] - 1
        self.prior_mean = np.array([0.0, 1.0] + [0.0] * others)
        self.prior_precision = np.array([INTERCEPT_SD, FIRST_SLOPE_SD] + [OTHER_SLOPE_SD] * others) ** -2.0

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        sheets, population, design = self.sheets, self.population, self.population.design
        current = tensor(weights)
        logits = current @ design.T
        log_prior, _ = population.standardise(logits[self.coupled])
        value = log_prior.new_zeros(())
        means = design.new_empty((sheets.students, design.shape[1]))
        counts = design.new_zeros((sheets.patterns.shape[0], len(design)))
        nodes = design[:, 1:].contiguous()
        for each in sheets.posteriors(current[:, 0], current[:, 1:], nodes, log_prior.float()):
            value += each.log_likelihood.sum(dtype=torch.float64)
            torch.mm(each.weights, design, out=means[each.rows])
            counts.index_add_(0, sheets.pattern[each.rows], each.weights)
        # Coupled items also shape the population, in the ways that Λ and κ do not undo.
        shares, found = log_prior.exp(), counts.sum(dim=0, dtype=torch.float64)
        surplus = found - shares * (found.sum() + population.moments @ population.regress(shares, found))
        exposure = sheets.patterns.T @ counts - self.coupled[:, None] * surplus.float()
        gradient = (means.T @ sheets.right).T - (exposure * logits.sigmoid()) @ design
        pull = (weights - self.prior_mean) * self.prior_precision
        return float(value) - 0.5 * (pull * (weights - self.prior_mean)).sum(), array(gradient) - pull

    def whitening(self, weights: np.ndarray) -> np.ndarray:
        """(items, 1 + traits, 1 + traits): turns steps of about one standard error into weights."""
        design = self.population.design
        chance = (tensor(weights) @ design.T).sigmoid()
        variance = chance * (1 - chance) * self.population.normal.softmax(dim=0).float()
        information = array(variance @ (design[:, :, None] * design[:, None, :]).flatten(1))
        information = information.reshape(len(weights), design.shape[1], -1) * self.seen[:, None, None]
        return np.linalg.cholesky(np.linalg.inv(information + np.diag(self.prior_precision)))


def _with_another_trait(correct: np.ndarray, smaller: BoltzmannMachine | None) -> np.ndarray:
    """Starting weights: the new trait follows the leading component of what `smaller` leaves unexplained."""
    presented, share = correct >= 0, item_means(correct)
    if smaller is None:
        weights, traits = np.log(share / (1 - share))[:, None], np.zeros((len(correct), 0))
    else:
        weights, traits = np.column_stack([smaller.intercepts, smaller.slopes]), smaller.infer(correct)
    chance = tensor(weights[:, 0]).addmm(tensor(traits), tensor(weights[:, 1:].T)).sigmoid_()
    residual = chance.neg_().add_(tensor(correct)).mul_(tensor(presented))
    scale = (residual.square().sum(dim=0) + 1).sqrt()
    residual /= scale
    component = torch.linspace(1, 2, len(scale), device=scale.device)
    for _ in range(50):
        component = torch.nn.functional.normalize((residual @ component) @ residual, dim=0)
    strength = max(float((residual @ component).square().sum()) - 1, 0.01)
    slopes = np.clip(array(component / scale) * np.sqrt(strength * len(correct)), -2, 2)
    return np.column_stack([weights, slopes if slopes.sum() >= 0 else -slopes])
