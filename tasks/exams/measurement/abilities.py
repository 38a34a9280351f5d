"""Reading a shard's scores back as abilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from warehouse.schema.exams.scores import STATUSES, STORED_SCORES
from warehouse.store.outputs import Output


@dataclass(frozen=True)
class ScoredShard:
    audit: list[list[int]]
    """For each booklet: its sheets with an official score, those reproduced and those withheld."""
    statuses: list[int]
    """How many scores have each of STATUSES."""
    scales: list[tuple[float, float]]
    """Each area's slope and intercept."""


def score_shards(outputs: Sequence[Output]) -> tuple[Output[ScoredShard], ...]:
    """Known by their step, since a shard that nobody sat holds no table."""
    return tuple(output.typed(ScoredShard) for output in outputs if output.step == "score_shard")


def theta_of_tenths(tenths: np.ndarray, slope: ArrayLike, intercept: ArrayLike) -> np.ndarray:
    """The ability that a published score stands for."""
    return (tenths.astype(np.float32) / 10 - np.asarray(intercept, np.float32)) / np.asarray(
        slope, np.float32
    )


def read_theta(scored: Output[ScoredShard], areas: int) -> Callable[[np.ndarray], np.ndarray]:
    """A function from student keys to their abilities, (students, areas).

    NaN for an area that was not sat, was left blank or has no score. Where our score is withheld, the
    official one stands in.
    """
    if not scored.files(STORED_SCORES):
        return lambda wanted: np.full((len(wanted), areas), np.nan, np.float32)
    table = scored.read(STORED_SCORES, ["student_key", "area_index", "status", "tenths"])
    keys, area, status, tenths = (column.to_numpy() for column in table.columns)
    slope, intercept = np.array(scored.result.scales, np.float32).T
    values = theta_of_tenths(tenths, slope[area], intercept[area])
    is_annulled = (status == STATUSES.index("withheld")) & (tenths == 0)
    values[(status == STATUSES.index("blank")) | is_annulled] = np.nan
    # A shard's keys are nearly consecutive. The last row stands for every key outside them.
    first, last = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    theta = np.full((last - first + 2, areas), np.nan, np.float32)
    theta[keys - first, area] = values
    return lambda wanted: theta[np.where((wanted >= first) & (wanted <= last), wanted - first, -1)]
