"""What holds an institution back, and the values that would reach its next grade if peers stood still."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.institutions.indicators import decimals
from models.institutions.scoring import CUTS, GRADES, Measure, grade, measure, score, shares

HALVINGS = 20


@dataclass(frozen=True)
class Improvements:
    """Each is (rows, outputs). A target is NaN at the top grade, or if the ceilings fall short."""

    points_lost: np.ndarray  # sums to 1 - score over a row
    target_alone: np.ndarray  # enough with no other output changed
    target_together: np.ndarray  # enough with the row's others: the weakest outputs rise to a common level


def improvements(
    outputs: np.ndarray, measures: Sequence[Measure], weights: np.ndarray, ceilings: np.ndarray
) -> Improvements:
    """No target is above its cell of ceilings (rows, outputs). Where that is NaN, the output stays."""
    levels = measure(outputs, measures)
    scores, share = score(levels, weights), shares(levels, weights)
    grades = grade(scores)
    goal = np.where((grades >= 0) & (grades < len(GRADES) - 1), CUTS[grades.clip(0, len(CUTS) - 1)], np.nan)
    places, ceilings = [decimals(column) for column in outputs.T], as_written(ceilings, outputs)

    def lift(wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, reached = outputs.copy(), levels.copy()
        for rows, column, ruler in measures:
            own, now, wish = outputs[rows, column], levels[rows, column], wanted[rows, column]
            value = np.minimum(_round_up(ruler.reach(own, wish), places[column]), ceilings[rows, column])
            level = ruler.level_at(own, value)
            rises = (wish > now) & (value > own) & (level > now) & (share[rows, column] > 0)
            values[rows[rises], column], reached[rows[rises], column] = value[rises], level[rises]
        return values, reached

    unrounded = np.nansum(levels * share, axis=1)
    needed = levels + (goal - unrounded - 1e-12)[:, None] / np.where(share > 0, share, np.nan)
    alone, reached = lift(needed)

    low, high = np.zeros(len(outputs)), np.ones(len(outputs))
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        is_enough = score(lift(np.broadcast_to(middle[:, None], outputs.shape))[1], weights) >= goal
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    together, lifted = lift(np.broadcast_to(high[:, None], outputs.shape))
    return Improvements(
        points_lost=share * (1 - np.nan_to_num(levels)),
        target_alone=np.where(reached >= needed - 1e-13, alone, np.nan),
        target_together=np.where((score(lifted, weights) >= goal)[:, None], together, np.nan),
    )


def as_written(ceilings: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Rounded down to each output's own decimal places: nobody writes 12.4 theses."""
    pairs = zip(ceilings.T, outputs.T, strict=True)
    return np.column_stack([0.0 - _round_up(-ceiling, decimals(output)) for ceiling, output in pairs])


def _round_up(values: np.ndarray, places: int | None) -> np.ndarray:
    if places is None:
        return values
    # A value that is already round must not go up a step for an error in its last digits.
    nearest = values.round(places)
    is_round = np.abs(nearest - values) <= 2e-11 * np.abs(values)
    return np.where(is_round, nearest, np.ceil(values * 10**places) / 10**places)
