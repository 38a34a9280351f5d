"""Inputs as the grading network sees them: normal scores learnt from the training rows alone."""

import numpy as np
from scipy.special import ndtri

KNOTS = 65


def fit_scale(inputs: np.ndarray) -> np.ndarray:
    """Quantiles of each input and their standardised normal scores: (rows, inputs) -> (inputs, 2, knots)."""
    scale = np.zeros((inputs.shape[1], 2, KNOTS))
    for column, values in enumerate(np.sort(inputs, axis=0).T):
        values = values[np.isfinite(values)]
        if len(values) and values[0] < values[-1]:
            knots = np.quantile(values, np.linspace(0, 1, KNOTS), method="nearest")
            midrank = (values.searchsorted(knots, "left") + values.searchsorted(knots, "right")) / 2
            scores = ndtri(midrank / len(values))
            seen = np.interp(values, knots, scores)
            scale[column] = knots, (scores - seen.mean()) / seen.std()
    return scale


def apply_scale(inputs: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(rows, inputs) -> (rows, 2 * inputs): each score, then whether each cell is empty.

    An empty cell takes the training mean, and its flag lets the network learn what being empty means.
    """
    scores = np.stack([np.interp(values, *table) for values, table in zip(inputs.T, scale, strict=True)], 1)
    is_empty = np.isnan(inputs)
    return np.hstack([np.where(is_empty, 0, scores), is_empty]).astype(np.float32)
