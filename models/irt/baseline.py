"""The baseline that every exam model must beat: each item's share of right answers, whoever answers."""

import numpy as np


def item_means(correct: np.ndarray, prior: float = 1.0) -> np.ndarray:
    """(items,), with `prior` right and wrong answers added so that none is 0 or 1."""
    return ((correct == 1).sum(axis=0) + prior) / ((correct >= 0).sum(axis=0) + 2 * prior)


def baseline_log_likelihood(correct: np.ndarray, means: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """(students,), of their answers to the items that are `counted` (items,)."""
    return (correct == 1) @ (np.log(means) * counted) + (correct == 0) @ (np.log1p(-means) * counted)
