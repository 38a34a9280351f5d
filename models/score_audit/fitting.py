"""Fit curves to official scores."""

import numpy as np

from models.irt.likelihood import from_coefficients, to_coefficients
from models.score_audit.residuals import Residuals

BOUNDS = [-60, -60, -15], [60, 60, 3]  # of slope, intercept and logit of c
# A score says what a right answer is worth, and almost nothing of how common it is: b and c can trade
# off. So each curve is also drawn, gently, to its item's share correct, with this standard deviation.
SHARE_TOLERANCE = 0.05


def fit_params(residuals: Residuals, free: np.ndarray, max_steps: int = 120) -> Residuals:
    """Robust least squares (Levenberg-Marquardt) on the curves of the free items."""
    free = free[residuals.scoring.params.known[free]]
    if not len(free):
        return residuals

    def cost(each: Residuals, width: float) -> float:
        return each.distance(width) + 0.5 * float(((each.share_gaps()[0][free] / SHARE_TOLERANCE) ** 2).sum())

    damping, slow = 1e-2, 0
    for _ in range(max_steps):
        width, (gaps, derivatives) = residuals.width, residuals.share_gaps()
        by_share = np.hstack([np.diag(each[free]) for each in derivatives])
        jacobian = np.vstack([residuals.jacobian()[:, :, free].reshape(len(residuals.miss), -1), by_share])
        weighted = jacobian.T * np.append(
            residuals.weights() / width**2, np.full(len(free), SHARE_TOLERANCE**-2)
        )
        normal, gradient = weighted @ jacobian, weighted @ np.append(residuals.miss, gaps[free])
        before = cost(residuals, width)
        for _ in range(12):
            ridge = damping * len(residuals.miss) * np.eye(len(normal))
            tried = _moved(residuals, free, -np.linalg.solve(normal + ridge, gradient))
            if (after := cost(tried, width)) < before:
                break
            damping *= 5
        else:
            break
        residuals, damping = tried, max(damping / 3, 1e-7)
        slow = slow + 1 if after > 0.998 * before else 0
        if slow == 3:
            break
    return residuals


def centre(residuals: Residuals, free: np.ndarray) -> Residuals:
    """Rounding is bounded, so the smallest worst miss fixes a curve far better than least squares does."""
    jacobian = residuals.jacobian()[:, :, free].reshape(len(residuals.miss), -1)
    step, power = np.zeros(jacobian.shape[1]), 2.0
    ridge = 0.1 * np.eye(len(step))  # leaves alone what the scores cannot tell
    for _ in range(40):  # Newton's method on the sum of the misses' powers, raising the power
        miss, power = residuals.miss + jacobian @ step, min(power * 1.2, 200)
        weighted = jacobian.T * (np.abs(miss) / np.abs(miss).max()) ** (power - 2)
        step -= np.linalg.solve(weighted @ jacobian + ridge, weighted @ miss) / (power - 1)
    return min(residuals, _moved(residuals, free, step), key=lambda each: np.abs(each.miss).max())


def _moved(residuals: Residuals, free: np.ndarray, step: np.ndarray) -> Residuals:
    coefficients = to_coefficients(residuals.scoring.params[free]) + step.reshape(3, -1).T
    return residuals.under(
        residuals.scoring.with_params(free, from_coefficients(coefficients.clip(*BOUNDS)).rows())
    )
