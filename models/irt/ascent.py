"""Quasi-Newton ascent that starts from an information matrix.

EM crawls where the likelihood is nearly flat. The information matrix knows those directions, and the
L-BFGS corrections learn what it gets wrong, so most steps cost one pass over the students.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Linear = Callable[[np.ndarray], np.ndarray]
# From an offset in local coordinates to the point that it names and the map of gradients into those
# coordinates. None when the offset is too long to name a point.
Chart = Callable[[np.ndarray], tuple[np.ndarray, Linear] | None]

STEPS_FAR, STEPS_NEAR = 4, 30  # on one information matrix
SHORTENINGS = 25


@dataclass(frozen=True)
class Ascent:
    point: np.ndarray
    value: float
    remaining: float  # what a full Newton step would still gain
    steps: int


def ascend(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    survey: Callable[[np.ndarray], tuple[Linear, Chart]],
    point: np.ndarray,
    *,
    tolerance: float,
    noise: float,
    max_steps: int,
) -> Ascent:
    """Climb until less than `tolerance` is left to gain.

    `objective` gives a value, uncertain by `noise`, and a gradient. `survey` gives the inverse of the
    information at a point, and the coordinates in which to walk from there.
    """
    value, plain_gradient = objective(point)
    steps = 0
    while True:
        solve, chart = survey(point)
        offset, gradient = np.zeros_like(point), plain_gradient
        history: list[tuple[np.ndarray, np.ndarray]] = []
        for age in range(STEPS_NEAR):
            step = _direction(gradient, history, solve)
            remaining = 0.5 * float(gradient @ step)
            if not remaining >= tolerance or steps == max_steps:
                return Ascent(point, value, remaining, steps)
            if age >= STEPS_FAR and remaining > 1:
                break
            for _ in range(SHORTENINGS):
                if moved := chart(offset + step):
                    new_value, new_plain_gradient = objective(moved[0])
                    new_gradient = moved[1](new_plain_gradient)
                    gain = new_value - value
                    if abs(gain) < noise:  # Gradients still tell what rounding hides in the values.
                        gain = 0.5 * float((gradient + new_gradient) @ step)
                    if gain > 0:
                        break
                step = step * 0.5
            else:
                if age == 0:
                    return Ascent(point, value, remaining, steps)
                break
            if step @ (change := gradient - new_gradient) > 0:
                history.append((step, change))
            point, value, offset, steps = moved[0], new_value, offset + step, steps + 1
            gradient, plain_gradient = new_gradient, new_plain_gradient


def _direction(
    gradient: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]], solve: Linear
) -> np.ndarray:
    """The two-loop recursion of L-BFGS."""
    shares = []
    for step, change in reversed(history):
        shares.append((step @ gradient) / (step @ change))
        gradient = gradient - shares[-1] * change
    direction = solve(gradient)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - (change @ direction) / (step @ change)) * step
    return direction
