"""What holds an institution back, and the values that would reach its next grade if peers stood still."""

from dataclasses import dataclass

import numpy as np

from models.institutions.scoring import CUTS, GRADES, Normalisation, grade, normalise, rulers, score, shares


@dataclass(frozen=True)
class Improvements:
    """Each is (rows, outputs). A target is NaN at the top grade, or if the best peer's value falls short."""

    points_lost: np.ndarray  # sums to 1 - score over a row
    target_alone: np.ndarray  # enough with no other output changed
    target_together: np.ndarray  # enough with the row's others: the weakest outputs rise to a common level


def improvements(
    outputs: np.ndarray, groups: np.ndarray, normalisation: Normalisation, weights: np.ndarray
) -> Improvements:
    levels = normalise(outputs, groups, normalisation)
    scores, share = score(levels, weights), shares(levels, weights)
    grades = grade(scores)
    goal = np.where((grades >= 0) & (grades < len(GRADES) - 1), CUTS[grades.clip(0, len(CUTS) - 1)], np.nan)
    measures = list(rulers(outputs, groups, normalisation))

    def lift(wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, reached = outputs.copy(), levels.copy()
        for rows, column, ruler in measures:
            own = outputs[rows, column]
            value, level = ruler.reach(own, wanted[rows, column])
            rises = (wanted[rows, column] > levels[rows, column]) & (value > own)
            values[rows[rises], column], reached[rows[rises], column] = value[rises], level[rises]
        return values, reached

    unrounded = np.nansum(levels * share, axis=1)
    needed = levels + (goal - unrounded - 1e-12)[:, None] / np.where(share > 0, share, np.nan)
    alone, reached = lift(needed)

    low, high = np.zeros(len(outputs)), np.ones(len(outputs))
    for _ in range(24):
        middle = (low + high) / 2
        is_enough = score(lift(np.broadcast_to(middle[:, None], outputs.shape))[1], weights) >= goal
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    together, lifted = lift(np.broadcast_to(high[:, None], outputs.shape))
    return Improvements(
        points_lost=share * (1 - levels),
        target_alone=np.where(reached >= needed, alone, np.nan),
        target_together=np.where((score(lifted, weights) >= goal)[:, None], together, np.nan),
    )
