"""Put a calibration on another scale."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from models.irt.calibration import Calibration
from models.irt.items import ItemParameters
from models.irt.scales import AbilityGrid

POPULATION = AbilityGrid.normal(25, 4.0)


def rescale(fit: Calibration, mean: float, spread: float) -> Calibration:
    """A fit on a standard normal population, where that population is N(mean, spread²)."""
    params, errors = fit.params, fit.errors
    return replace(
        fit,
        params=ItemParameters(params.a / spread, mean + spread * params.b, params.c),
        errors=ItemParameters(errors.a / spread, spread * errors.b, errors.c),
        mean=mean,
        spread=spread,
    )


def link_to_curves(fit: Calibration, target: ItemParameters) -> Calibration:
    """Haebara's method: the mean and spread that bring the curves closest, discounting a few that differ."""
    both = fit.params.known & target.known
    own, root = fit.params[both].probability(POPULATION.theta), np.exp(POPULATION.log_prior / 2)[:, None]

    def gaps(line: np.ndarray) -> np.ndarray:
        return (root * (target[both].probability(line[0] + line[1] * POPULATION.theta) - own)).ravel()

    return rescale(fit, *least_squares(gaps, [0.0, 1.0], loss="soft_l1", f_scale=0.01).x)


def link_to_scores(fit: Calibration, own: np.ndarray, target: np.ndarray) -> Calibration:
    """Give the students' abilities under the fit the mean and spread of their `target` abilities."""
    spread = float(target.std() / own.std())
    return rescale(fit, float(target.mean() - spread * own.mean()), spread)


def distance(one: ItemParameters, other: ItemParameters, mean: float, spread: float) -> np.ndarray:
    """(items,): the root mean square gap between two sets of curves, over a normal population."""
    theta = mean + spread * POPULATION.theta
    return np.sqrt(np.exp(POPULATION.log_prior) @ (one.probability(theta) - other.probability(theta)) ** 2)
