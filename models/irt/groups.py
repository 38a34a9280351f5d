"""Answers summed by group: differential item functioning, and mastery of skills."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

STRATUM = 0.125  # standard deviations of the scores within which students count as equally able
MIN_IN_GROUP = 50
DELTA = -2.35  # ETS's delta scale: from a log odds ratio


def sum_by(group: np.ndarray, groups: int, values: np.ndarray) -> np.ndarray:
    """(students, columns) of small counts -> (groups, columns)."""
    students = len(group)
    members = sparse.csc_array(
        (np.ones(students, np.int32), group, np.arange(students + 1)), (groups, students)
    )
    return members @ values


@dataclass(frozen=True)
class Dif:
    """One group against the reference group. Arrays are (items,), NaN where either has too few answers."""

    group: int
    reference: int
    students: np.ndarray
    delta: np.ndarray  # negative when the item is harder for this group at the same ability
    delta_se: np.ndarray
    grade: np.ndarray  # ETS's classes: A negligible, B moderate, C large


def differential_functioning(correct: np.ndarray, theta: np.ndarray, group: np.ndarray) -> list[Dif]:
    """Mantel-Haenszel odds ratios against the largest group. `group` is (students,), -1 where unknown."""
    correct, theta, group = (each[group >= 0] for each in (correct, theta, group))
    sizes = np.bincount(group, minlength=1)
    if (sizes >= MIN_IN_GROUP).sum() < 2:
        return []
    stratum = ((theta - theta.min()) / (STRATUM * theta.std() + 1e-9)).astype(np.int64)
    strata, reference = int(stratum.max()) + 1, int(sizes.argmax())
    right, wrong = (
        sum_by(group.astype(np.int64) * strata + stratum, len(sizes) * strata, correct == outcome)
        .reshape(len(sizes), strata, -1)
        .astype(np.float64)
        for outcome in (1, 0)
    )
    others = [int(each) for each in np.flatnonzero(sizes >= MIN_IN_GROUP) if each != reference]
    return [
        Dif(each, reference, *_compare(right[reference], wrong[reference], right[each], wrong[each]))
        for each in others
    ]


def _compare(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> tuple[np.ndarray, ...]:
    """Right and wrong answers of the reference group (a, b) and the other (c, d), each (strata, items)."""
    total = np.maximum(a + b + c + d, 1)
    r, s, p = a * d / total, b * c / total, (a + d) / total
    sum_r, sum_s, students = r.sum(axis=0), s.sum(axis=0), (c + d).sum(axis=0)
    usable = (np.minimum(students, (a + b).sum(axis=0)) >= MIN_IN_GROUP) & (sum_r * sum_s > 0)
    sum_r, sum_s = np.where(usable, sum_r, np.nan), np.where(usable, sum_s, np.nan)
    delta = DELTA * np.log(sum_r / sum_s)
    # Robins, Breslow and Greenland's variance.
    mixed = (p * s + (1 - p) * r) / (sum_r * sum_s)
    se = abs(DELTA) * np.sqrt((p * r / sum_r**2 + mixed + (1 - p) * s / sum_s**2).sum(axis=0) / 2)
    if usable.sum() >= 10:
        # Biased items shift the matching score, and with it every other item a little the other way.
        delta -= np.nanmedian(delta)
    size = np.abs(delta)
    is_real = size > se * -ndtri(0.025 / max(usable.sum(), 1))  # 5% for the whole test
    grade = np.select(
        [is_real & (size >= 1.5) & (size - 1 > 1.645 * se), is_real & (size >= 1)], ["C", "B"], "A"
    )
    return students, delta, se, grade


def skill_totals(correct: np.ndarray, skill: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """(3, groups, skills): students, answers and right answers. `skill` is (items,), `group` (students,)."""
    of_skill = sparse.csr_array((np.ones(len(skill), np.int32), (np.arange(len(skill)), skill)))
    members = np.bincount(group, minlength=groups)[:, None]
    gaps = correct.min(axis=0) < 0 if correct.min() < 0 else np.zeros(len(skill), bool)
    seen, common = correct[:, gaps] >= 0, of_skill[~gaps].sum(axis=0)
    answers = members * common + sum_by(group, groups, seen) @ of_skill[gaps]
    students = members * (common > 0)
    students[:, common == 0] = sum_by(group, groups, seen @ of_skill[gaps][:, common == 0] > 0)
    return np.stack([students, answers, sum_by(group, groups, correct == 1) @ of_skill])
