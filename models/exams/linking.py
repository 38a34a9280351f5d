"""Put a calibration on another scale."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from models.exams.calibration import Calibration
from models.exams.curves import ItemCurves
from models.exams.posterior import Grid

POPULATION = Grid.normal(25, 4.0)


def rescale(fit: Calibration, mean: float, spread: float) -> Calibration:
    """A fit on a standard normal population, where that population is N(mean, spread²)."""
    curves, errors = fit.curves, fit.errors
    return replace(
        fit,
        curves=ItemCurves(curves.a / spread, mean + spread * curves.b, curves.c),
        errors=ItemCurves(errors.a / spread, spread * errors.b, errors.c),
        mean=mean,
        spread=spread,
    )


def link_to_curves(fit: Calibration, target: ItemCurves) -> Calibration:
    """Haebara's method: the mean and spread that bring the curves closest, discounting a few that differ."""
    both = fit.curves.known & target.known
    own, root = fit.curves[both].probability(POPULATION.theta), np.exp(POPULATION.log_prior / 2)[:, None]

    def gaps(line: np.ndarray) -> np.ndarray:
        return (root * (target[both].probability(line[0] + line[1] * POPULATION.theta) - own)).ravel()

    return rescale(fit, *least_squares(gaps, [0.0, 1.0], loss="soft_l1", f_scale=0.01).x)


def link_to_scores(fit: Calibration, own: np.ndarray, target: np.ndarray) -> Calibration:
    """Give the students' abilities under the fit the mean and spread of their `target` abilities."""
    spread = float(target.std() / own.std())
    return rescale(fit, float(target.mean() - spread * own.mean()), spread)


def distance(one: ItemCurves, other: ItemCurves, mean: float, spread: float) -> np.ndarray:
    """(items,): the root mean square gap between two sets of curves, over a normal population."""
    theta = mean + spread * POPULATION.theta
    return np.sqrt(np.exp(POPULATION.log_prior) @ (one.probability(theta) - other.probability(theta)) ** 2)
