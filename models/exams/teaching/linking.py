"""Placing the items of other sittings on the machine's traits.

Another sitting is another population, and shares few items with the regular one. Fitting both together
would assume them equally able. The items' 3PL curves are on one scale, so they make the link instead.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from models.exams.curves import ItemCurves
from models.exams.scoring import estimate_abilities
from models.exams.teaching.neighbours import ABILITIES
from models.exams.teaching.relevance import Relevance
from models.exams.teaching.tutor import Tutor

LINKING_STUDENTS = 2000
RIDGE = 1.0


def link_items(
    tutor: Tutor, correct: np.ndarray, fitted: np.ndarray, area: np.ndarray, curves: ItemCurves
) -> Tutor:
    """The tutor of the items `fitted`, and of their answers `correct`, extended to all `area` and `curves`.

    Each other item gets the logistic curve along its area's axis that is closest to its 3PL curve.
    One without a curve says nothing about the traits.
    """

    def spread(values: np.ndarray) -> np.ndarray:
        longer = np.zeros((len(area), *values.shape[1:]), values.dtype)
        longer[fitted] = values
        return longer

    machine, axes, respondents = tutor.machine, tutor.axes, spread(tutor.respondents)
    intercepts, slopes = spread(machine.intercepts), spread(machine.slopes)
    sheets = correct[:LINKING_STUDENTS]
    positions = machine.infer(sheets)
    is_linked = curves.known & ~spread(np.ones(len(fitted), bool))
    for each in np.unique(area[is_linked]):
        items, columns = is_linked & (area == each), area[fitted] == each
        if (sat := (sheets[:, columns] >= 0).any(axis=1)).any():
            theta = estimate_abilities(sheets[np.ix_(sat, columns)], curves[fitted[columns]]).theta
            # Equal ranks on the two scales are equal abilities.
            along, theta = np.sort(positions[sat] @ axes.areas[each]), np.sort(theta)
        else:
            along = theta = np.random.default_rng(0).standard_normal(LINKING_STUDENTS)
        intercepts[items], steepness = _logistic_fit(along, curves[items].probability(theta))
        slopes[items] = np.outer(steepness, axes.areas[each])

    machine = replace(machine, intercepts=intercepts, slopes=slopes, coupled=spread(machine.coupled))
    logits = intercepts + (slopes * axes.abilities[area]).sum(axis=1) * ABILITIES[:, None]
    rates = expit(logits).astype(np.float32)
    rates[:, fitted] = tutor.rates
    relevance = Relevance.of(machine, axes.overall, respondents / len(correct))
    return Tutor(machine, axes, relevance, rates, respondents)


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
