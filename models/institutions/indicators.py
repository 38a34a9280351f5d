"""What kind of figure a column holds, as far as its values show. NaN is an empty cell."""

import numpy as np

YEARS = (1000, 2100)
MAX_CODES = 12
MAX_DECIMALS = 4


def is_year(values: np.ndarray) -> bool:
    """Whole numbers that read as calendar years, most of them recent. Zero may stand for "never"."""
    given = values[np.isfinite(values) & (values != 0)]
    in_range = (given >= YEARS[0]) & (given <= YEARS[1])
    return bool(len(given) and decimals(given) == 0 and in_range.mean() >= 0.95 and np.median(given) >= 1850)


def is_category(values: np.ndarray) -> bool:
    """Yes/no, or a few whole-number codes that repeat."""
    known = values[np.isfinite(values)]
    codes = np.unique(known)
    is_coded = len(codes) <= 5 or (len(codes) <= MAX_CODES and np.ptp(codes) < 2 * len(codes))
    return len(codes) <= 2 or bool(is_coded and decimals(codes) == 0 and 2 * len(codes) <= len(known))


def is_count(values: np.ndarray) -> bool:
    """An amount of something. It may have fractions, as full-time equivalents do."""
    known = values[np.isfinite(values)]
    return bool(len(known) and known.min() >= 0 and known.max() > 1) and not (
        is_year(values) or is_category(values)
    )


def may_be_percentage(values: np.ndarray) -> bool:
    return decimals(values) != 0 and not (np.abs(values) > 100).any()


def decimals(values: np.ndarray) -> int | None:
    """How many decimal places the column is written to; None if it is not rounded at all."""
    known = values[np.isfinite(values)]
    return next((places for places in range(MAX_DECIMALS + 1) if (known.round(places) == known).all()), None)
