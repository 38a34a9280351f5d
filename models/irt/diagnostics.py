"""How items and tests behave: classical statistics, doubtful keys, item fit and reliability."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from models.irt.items import ItemParameters
from models.irt.posterior import ResponseMatrix
from models.irt.scales import AbilityGrid
from models.irt.scoring import Abilities

# A key is doubted on a correlation, or a gap between two, of at least this size and this many errors.
NOTABLE_CORRELATION, NOTABLE_ERRORS = 0.1, 2.5
# On fewer students than this, a correlation, a fit or a reliability is noise, and is NaN.
MIN_STUDENTS = 10


@dataclass(frozen=True)
class OptionStatistics:
    """Each array is (options, items)."""

    students: np.ndarray
    rest_correlation: np.ndarray  # of choosing the option with the share right on the student's other items


def option_statistics(correct: np.ndarray, chosen: np.ndarray, options: int) -> OptionStatistics:
    """Both are (students, items), -1 where not presented. With `chosen = correct` and two options, row 1
    holds the number right and the item-rest correlation."""
    items = correct.shape[1]
    sums = np.zeros((3, (options + 1) * items))
    step = max(1, 2**18 // max(items, 1))
    for start in range(0, len(correct), step):
        marked, picked = correct[start : start + step], chosen[start : start + step]
        right, seen = marked == 1, marked >= 0
        others = seen.sum(axis=1, dtype=np.float32)[:, None] - seen
        # A student with no other answer sits at the middle, where they sway no correlation much.
        rest = (right.sum(axis=1, dtype=np.float32)[:, None] - right + 5e-4) / (others + 1e-3)
        cell = ((picked.astype(np.intp) + 1) * items + np.arange(items)).ravel()
        for total, weights in zip(sums, (None, rest.ravel(), rest.ravel() ** 2), strict=True):
            total += np.bincount(cell, weights, minlength=len(total))
    count, first, second = sums.reshape(3, options + 1, items)[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        students = count.sum(axis=0)
        share, mean = count / students, first.sum(axis=0) / students
        variance = (second.sum(axis=0) / students - mean**2) * share * (1 - share)
        is_telling = (variance > 1e-8) & (students >= MIN_STUDENTS)
        correlation = np.where(is_telling, (first / students - share * mean) / np.sqrt(variance), np.nan)
    return OptionStatistics(count.astype(np.int64), correlation.clip(-1, 1))


def better_keys(statistics: OptionStatistics, key: np.ndarray, eligible: ArrayLike = True) -> np.ndarray:
    """(items,): an option, of those `eligible`, that strong students prefer to the key, or -1.

    With 0/1 statistics and a key of 1, a 0 says that the item is marked the wrong way round.
    """
    correlation, items = np.nan_to_num(statistics.rest_correlation), np.arange(len(key))
    correlation = correlation * np.reshape(eligible, (-1, 1))
    best = correlation.argmax(axis=0)
    notable = np.maximum(
        NOTABLE_CORRELATION, NOTABLE_ERRORS / np.sqrt(statistics.students.sum(axis=0).clip(1))
    )
    lead = correlation[best, items] - correlation[key, items].clip(0)
    return np.where((key >= 0) & (lead > notable), best, -1)


@dataclass(frozen=True)
class ItemFit:
    """Observed against expected chances of a right answer, averaged over the students' abilities."""

    rmsd: np.ndarray  # (items,) root mean square gap, less what sampling alone would give
    deviation: np.ndarray  # (items,) signed mean gap: positive if the item is easier than its curve
    deviation_se: np.ndarray
    presented: np.ndarray  # (points, items) expected number of students at each ability
    right: np.ndarray  # (points, items) and of their right answers


def item_fit(correct: np.ndarray, params: ItemParameters, grid: AbilityGrid) -> ItemFit:
    """NaN for an item without a curve or without answers, and `rmsd` also for one with too few."""
    answers = ResponseMatrix(correct)
    sums = answers.tensor(np.zeros((2, len(grid.theta), answers.columns))).double()
    for block in answers.posteriors(params, grid):
        sums += torch.stack([block.weights, block.weights.square().clamp_(min=1e-20)]) @ block.design
    counts, squares = sums.cpu().numpy()
    right, presented = counts[:, : answers.items], counts[:, answers.presented_column]
    chance = params.probability(grid.theta)
    variance = chance * (1 - chance)
    with np.errstate(divide="ignore", invalid="ignore"):
        students, gap = presented.sum(axis=0), right - presented * chance
        excess = (gap**2 - variance * squares[:, answers.presented_column]) / (presented + 1e-9)
        rmsd = np.sqrt((excess.sum(axis=0) / students).clip(0))
        return ItemFit(
            rmsd=np.where(students.round() >= MIN_STUDENTS, rmsd, np.nan),
            deviation=gap.sum(axis=0) / students,
            deviation_se=np.sqrt((variance * presented).sum(axis=0)) / students,
            presented=presented,
            right=right,
        )


def reliability(abilities: Abilities) -> float:
    """The share of the variance in ability that the scores capture (empirical reliability)."""
    if len(abilities.theta) < MIN_STUDENTS:
        return np.nan
    explained = float(np.var(abilities.theta, dtype=np.float64))
    return explained / (explained + float(np.mean(abilities.se.astype(np.float64) ** 2)))


def cronbach_alpha(correct: np.ndarray) -> float:
    """Over the items that every student saw. NaN if there are fewer than two."""
    common = correct[:, correct.min(axis=0) >= 0]
    items, total = common.shape[1], common.sum(axis=1).var()
    if items < 2 or total == 0 or len(correct) < MIN_STUDENTS:
        return np.nan
    share = common.mean(axis=0)
    return float(items / (items - 1) * (1 - (share * (1 - share)).sum() / total))
