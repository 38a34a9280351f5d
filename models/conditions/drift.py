"""Whether incoming texts are distributed as the corpus's held-out texts were."""

import numpy as np

QUANTILES = 200
MIN_TEXTS = 30
MIN_GAP = 0.2  # between two cumulative distributions; a smaller shift is not worth an alarm


def profile(values: np.ndarray) -> list[float]:
    """Quantiles that stand for a distribution."""
    return np.quantile(values, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="inverted_cdf").tolist()


def has_drifted(values: np.ndarray, reference: list[float], reference_texts: int, rise_only: bool) -> bool:
    """A Kolmogorov-Smirnov gap that is both large and beyond chance at the 0.1% level."""
    if len(values) < MIN_TEXTS:
        return False
    # In single precision, as the tables hold them, so that equal values stay equal.
    new, old = np.sort(values).astype(np.float32), np.array(reference, np.float32)
    points = np.append(new, old)
    rise = old.searchsorted(points, "right") / len(old) - new.searchsorted(points, "right") / len(new)
    gap = (rise if rise_only else np.abs(rise)).max()
    return bool(gap > max(MIN_GAP, 1.95 * np.sqrt(1 / len(new) + 1 / reference_texts)))
