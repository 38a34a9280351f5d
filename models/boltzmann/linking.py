"""Placing the items of other sittings on the machine's traits.

Another sitting is another population, and shares few items with the regular one. Fitting both together
would assume them equally able. The items' 3PL curves are on one scale, so they make the link instead.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from models.boltzmann.fitted import FittedMachine
from models.boltzmann.neighbours import ABILITIES
from models.boltzmann.relevance import Relevance
from models.irt.items import ItemParameters
from models.irt.scoring import estimate_abilities

LINKING_STUDENTS = 2000
RIDGE = 1.0


def link_items(
    fitted: FittedMachine,
    correct: np.ndarray,
    fitted_items: np.ndarray,
    area: np.ndarray,
    params: ItemParameters,
) -> FittedMachine:
    """The machine of `fitted_items`, whose answers are `correct`, extended to all `area` and `params`.

    Each other item gets the logistic curve along its area's axis that is closest to its 3PL curve.
    One without a curve says nothing about the traits.
    """

    def spread(values: np.ndarray) -> np.ndarray:
        longer = np.zeros((len(area), *values.shape[1:]), values.dtype)
        longer[fitted_items] = values
        return longer

    machine, axes, respondents = fitted.machine, fitted.axes, spread(fitted.respondents)
    intercepts, slopes = spread(machine.intercepts), spread(machine.slopes)
    sheets = correct[:LINKING_STUDENTS]
    positions = machine.infer(sheets)
    is_linked = params.known & ~spread(np.ones(len(fitted_items), bool))
    for each in np.unique(area[is_linked]):
        items, columns = is_linked & (area == each), area[fitted_items] == each
        if (sat := (sheets[:, columns] >= 0).any(axis=1)).any():
            theta = estimate_abilities(sheets[np.ix_(sat, columns)], params[fitted_items[columns]]).theta
            # Equal ranks on the two scales are equal abilities.
            along, theta = np.sort(positions[sat] @ axes.areas[each]), np.sort(theta)
        else:
            along = theta = np.random.default_rng(0).standard_normal(LINKING_STUDENTS)
        intercepts[items], steepness = _logistic_fit(along, params[items].probability(theta))
        slopes[items] = np.outer(steepness, axes.areas[each])

    machine = replace(machine, intercepts=intercepts, slopes=slopes, coupled=spread(machine.coupled))
    logits = intercepts + (slopes * axes.abilities[area]).sum(axis=1) * ABILITIES[:, None]
    rates = expit(logits).astype(np.float32)
    rates[:, fitted_items] = fitted.rates
    relevance = Relevance.of(machine, axes.overall, respondents / len(correct))
    return FittedMachine(machine, axes, relevance, rates, respondents)


def _logistic_fit(along: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Intercepts and slopes (2, items) for chances `wanted` (students, items), by Newton's method."""
    design = np.column_stack([np.ones(len(along)), along])
    squares = (design[:, :, None] * design[:, None, :]).reshape(len(design), 4)
    weights = np.zeros((wanted.shape[1], 2))
    for _ in range(10):
        chance = expit(design @ weights.T)
        curvature = ((chance * (1 - chance)).T @ squares).reshape(-1, 2, 2) + RIDGE * np.eye(2)
        gradient = (wanted - chance).T @ design - RIDGE * weights
        weights += np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
    return weights.T
