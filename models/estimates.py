"""Held-out figures with their 95% intervals."""

import numpy as np
from scipy.special import betaincinv

Estimate = tuple[float, float, float]
"""A figure, and the ends of its 95% interval."""


def mean_estimate(values: np.ndarray, cluster: np.ndarray | None = None) -> Estimate:
    """`cluster` numbers the values that are alike, such as one student's answers."""
    mean = float(values.mean(dtype=np.float64))
    deviations = values - mean if cluster is None else np.bincount(cluster, values - mean)
    margin = 1.96 * float(np.linalg.norm(deviations)) / len(values)
    return mean, mean - margin, mean + margin


def share_estimate(hits: np.ndarray) -> Estimate:
    """With the exact (Clopper-Pearson) interval, which stays honest when every case is a hit."""
    k, n = int(hits.sum()), len(hits)
    low = betaincinv(k, n - k + 1, 0.025) if k else 0
    high = betaincinv(k + 1, n - k, 0.975) if k < n else 1
    return k / n, float(low), float(high)
