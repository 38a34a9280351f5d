"""How students of like ability fared on each item. In one dimension that is a sort and a running sum."""

import numpy as np
from scipy.special import expit

# Abilities are rounded to this grid, so that everything about an item is computed once for each point.
ABILITIES = np.linspace(-4, 4, 161)
# The curve counts as this many neighbours, which matters only where there are few.
CURVE_WEIGHT = 10.0
TREND_RIDGE = 1000.0  # over the number of neighbours: a class of 30 supports no trend
LOWEST_RATE = 0.01


def nearest_point(ability: np.ndarray) -> np.ndarray:
    """Indices into ABILITIES, of the same shape. -1 for NaN."""
    steps = np.rint((ability - ABILITIES[0]) / (ABILITIES[1] - ABILITIES[0])).clip(0, len(ABILITIES) - 1)
    return np.nan_to_num(steps, nan=-1).astype(np.int16)


def neighbour_rates(
    correct: np.ndarray, ability: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray, k: int
) -> np.ndarray:
    """Success on each item among its `k` respondents nearest to each of ABILITIES: (points, items).

    `correct` and `ability` are (students, items). A respondent's ability must leave out the item's own
    answer, or those who got it right would look abler than the student who has yet to try it.

    Neighbours crowd on the side where students are many, and at the ends of the scale all lie on one
    side. So the rate is read off a straight line through their departures from the item's logistic
    curve, which `intercepts` and `slopes` (items,) give.
    """
    rates = expit(intercepts + slopes * ABILITIES[:, None])
    for item, (answers, positions) in enumerate(zip(correct.T.copy(), ability.T.copy(), strict=True)):
        answers, positions = answers[answers >= 0], positions[answers >= 0]
        if not (width := min(k, len(answers))):
            continue
        order = np.argsort(positions)
        answers, positions = answers[order], positions[order].astype(np.float64)
        excess = answers - expit(intercepts[item] + slopes[item] * positions)
        running = np.pad(
            np.cumsum([positions, positions**2, excess, positions * excess], axis=1), ((0, 0), (1, 0))
        )
        # The window moves on by one wherever its first member is further away than the next outsider.
        first = np.searchsorted((positions[: len(answers) - width] + positions[width:]) / 2, ABILITIES)
        total, squares, surplus, products = running[:, first + width] - running[:, first]
        centre = total / width
        trend = (products - centre * surplus) / (squares - centre * total + TREND_RIDGE / width)
        gap = ABILITIES.clip(positions[0], positions[-1]) - centre
        rates[:, item] += surplus / (width + CURVE_WEIGHT) + trend * gap
    return rates.clip(LOWEST_RATE, 1 - LOWEST_RATE).astype(np.float32)
