"""Judging each output against institutions of like size.

An output that grows with size is divided by size to the power of its elasticity, and then normalised among
the institutions nearest in size. The power removes the trend, and the neighbourhood whatever a power cannot,
such as small institutions' many zeros. A size is positive, or NaN.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from models.institutions.indicators import may_be_percentage
from models.institutions.scoring import Measure, Normalisation, Ruler, cohorts, comparisons, measures

MIN_ELASTICITY = 0.25  # Below it, twice the size brings under a fifth more: that is a rate.
MAX_ELASTICITY = 2.0
MIN_CORRELATION = 0.1
MOSTLY_SIZE = 0.5  # A score whose rank correlation with size is this strong should not lead.
MIN_NEIGHBOURS, NEIGHBOUR_SHARE = 30, 0.2
BANDS_PER_NEIGHBOURHOOD, BANDS_PER_STUDY = 3, 20


def as_sizes(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, on the rows that have both. 0 where either is constant."""
    both = np.isfinite(first) & np.isfinite(second)
    a, b = (rankdata(values[both]) - (both.sum() + 1) / 2 for values in (first, second))
    return float(a @ b / (math.sqrt((a @ a) * (b @ b)) or 1))


def growth(output: np.ndarray, sizes: np.ndarray) -> float:
    """An output's rank correlation with size, or 0 where it plainly does not grow with size."""
    both = np.isfinite(output) & np.isfinite(sizes)
    output, sizes = np.abs(output[both]), sizes[both]
    correlation = rank_correlation(output, sizes)
    if correlation < max(MIN_CORRELATION, 2 / math.sqrt(len(sizes) or 1)):
        return 0.0
    # The halves' means, unlike logarithms, can take zeros. One mistyped figure must not decide them.
    output = output.clip(max=np.quantile(output, 0.95, method="lower"))
    is_large = rankdata(sizes) > (len(sizes) + 1) / 2
    times_larger = math.exp(np.log(sizes[is_large]).mean() - np.log(sizes[~is_large]).mean())
    grows = output[is_large].mean() >= output[~is_large].mean() * times_larger**MIN_ELASTICITY
    return correlation if grows else 0.0


def most_followed(outputs: np.ndarray, candidates: np.ndarray) -> int | None:
    """The column of candidates (rows, counts) that the outputs grow with most, if they grow with any."""
    pulls = []
    for sizes in as_sizes(candidates).T:
        # One percentage may follow another closely, and neither is a size.
        followers = [each for each in outputs.T if not (may_be_percentage(each) and may_be_percentage(sizes))]
        pulls.append(sum(growth(output, sizes) for output in followers) * np.isfinite(sizes).mean())
    return int(np.argmax(pulls)) if any(pulls) else None


@dataclass(frozen=True)
class ForSize:
    """A ruler for a band of rows, whose values are first divided by what their sizes would bring."""

    ruler: Ruler
    scale: np.ndarray  # (rows of the band,)

    def level(self, own: np.ndarray) -> np.ndarray:
        return self.ruler.level(_divide(own, self.scale))

    def level_at(self, own: np.ndarray, raised: np.ndarray) -> np.ndarray:
        return self.ruler.level_at(_divide(own, self.scale), _divide(raised, self.scale))

    def reach(self, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return self.ruler.reach(_divide(own, self.scale), wanted) * self.scale

    @property
    def median(self) -> np.ndarray:
        return self.ruler.median * self.scale


def measures_for_size(
    outputs: np.ndarray,
    groups: np.ndarray,
    normalisation: Normalisation,
    sizes: np.ndarray,
    grows: np.ndarray,
) -> list[Measure]:
    """outputs (rows, outputs), sizes (rows,). An output is left as it stands unless it `grows` (outputs,)."""
    found = measures(np.where(grows, np.nan, outputs), groups, normalisation)
    for column in np.flatnonzero(grows).tolist():
        values = outputs[:, column]
        trend, is_known = _Trend(np.abs(values), sizes, cohorts(groups)), np.isfinite(values + sizes)
        for rows, peers in comparisons(is_known, groups):
            for band, neighbours in _bands(rows, peers, sizes, int(is_known.sum())):
                # A band has no say in its own elasticity, so that following a plan cannot move the ruler.
                power = trend.elasticity_without(band)
                ruler = normalisation(_divide(values[neighbours], sizes[neighbours] ** power))
                found.append((band, column, ForSize(ruler, sizes[band] ** power)))
    return found


def _bands(
    rows: np.ndarray, peers: np.ndarray, sizes: np.ndarray, study_rows: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows in bands of like size, each with the peers nearest to it. Equal sizes are never parted."""
    ordered, count = np.sort(sizes[peers]), len(peers)
    width = min(count, max(MIN_NEIGHBOURS, round(NEIGHBOUR_SHARE * count)))
    bands = max(
        BANDS_PER_NEIGHBOURHOOD * count // width if width < count else 1,
        math.ceil(BANDS_PER_STUDY * count / study_rows),
    )
    places = (ordered.searchsorted(sizes[rows], "left") + ordered.searchsorted(sizes[rows], "right")) // 2
    band_of = places * bands // count
    for number in np.unique(band_of):
        own = places[band_of == number]
        start = np.clip((own.min() + own.max() + 1 - width) // 2, 0, count - width)
        is_near = (sizes[peers] >= ordered[start]) & (sizes[peers] <= ordered[start + width - 1])
        yield rows[band_of == number], peers[is_near]


class _Trend:
    """Least squares of log output on log size, within cohorts. Only positive values need a scale."""

    def __init__(self, values: np.ndarray, sizes: np.ndarray, cohort_of: np.ndarray) -> None:
        is_used = (values > 0) & np.isfinite(sizes)
        x, y = (np.log(np.where(is_used, each, 1)) for each in (sizes, values))
        self.cohort_of = np.unique(cohort_of, return_inverse=True)[1]
        self.terms = np.column_stack([is_used, x, y, x * x, x * y])
        self.sums = np.column_stack([np.bincount(self.cohort_of, term) for term in self.terms.T])

    def elasticity_without(self, rows: np.ndarray) -> float:
        """`rows` are of one cohort. Rounded, so that their values leave not even a last digit in it."""
        sums = self.sums.copy()
        sums[self.cohort_of[rows[0]]] -= self.terms[rows].sum(axis=0)
        count, x, y, xx, xy = sums[sums[:, 0] > 0].T
        spread = (xx - x * x / count).sum()
        slope = (xy - x * y / count).sum() / spread if spread > 1e-6 else 1.0
        return round(float(np.clip(slope, 0, MAX_ELASTICITY)), 3)


def _divide(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """To 36 bits, so that values in proportion to size tie."""
    fraction, exponent = np.frexp(values / scale)
    return np.ldexp(np.round(fraction * 2**36), exponent - 36)
