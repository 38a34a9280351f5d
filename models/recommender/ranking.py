"""A student's list: the misses that cost most, then unseen items that they can just about solve.

A candidate is *on target* when the ability at which it gives the target success is within δ of the
student's, and its expected success is within TOLERANCE of the target. Candidates rank on target first,
then by distance from the target, then by position in the bank. Practice rows are filled in turn:

1. for each weak item, the best on-target candidate of its skill, one to a skill;
2. for each weak item still without one, the best on-target candidate of its area, in a new skill;
3. the best of all, at most two to a skill; 4. the best of all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from models.boltzmann.neighbours import ABILITIES

TOLERANCE = 0.05
PRACTICE_SHARE = 0.7
OFF_TARGET = 1.0  # added to a candidate's distance from the target, which is always less


@dataclass(frozen=True)
class Policy:
    target: float = 0.6
    delta: float = 1.0
    length: int = 10


@dataclass(frozen=True)
class Candidates:
    """What the recommender knows of each item. Arrays are (items,) unless they say otherwise."""

    area: np.ndarray
    skill: np.ndarray  # codes from 0, never shared between areas
    language: np.ndarray  # -1 for an item common to all
    scale: np.ndarray  # 0 where ability is the machine's trait for the area, 1 where it is the area's θ
    success: np.ndarray  # (points, items), at each of ABILITIES
    difficulty: np.ndarray  # the ability at which the item's curve meets the target
    miss_relevance: np.ndarray  # NaN for an item that is never reviewed
    is_candidate: np.ndarray


class RankedLists(NamedTuple):
    """Each array is (students, length). A list that ends early is padded with item -1."""

    item: np.ndarray
    because: np.ndarray  # the miss that the row answers, or -1. A review row is its own reason
    expected_success: np.ndarray
    is_widened: np.ndarray  # a practice item from outside the window of ±δ


class _CandidateIndex(NamedTuple):
    """Candidates ranked at each ability. Bucket 2s + scale holds skill s, and the areas follow the skills."""

    start: np.ndarray  # (buckets + 1,)
    column: np.ndarray  # (buckets,) which of a student's abilities applies: 2 area + scale
    item: np.ndarray  # (points, 2 candidates)
    distance: np.ndarray  # (points, 2 candidates)
    first_area: int


class Ranker:
    def __init__(self, candidates: Candidates, areas: int, policy: Policy) -> None:
        self.candidates, self.policy = candidates, policy
        self.outside = ~(np.abs(candidates.difficulty - ABILITIES[:, None]) <= policy.delta)
        gap = np.abs(candidates.success - np.float32(policy.target))
        distance = gap + np.float32(OFF_TARGET) * (self.outside | (gap > TOLERANCE))
        eligible, skills = np.flatnonzero(candidates.is_candidate), int(candidates.skill.max()) + 1
        ranked = eligible[np.argsort(distance[:, eligible], axis=1, kind="stable")]
        by_skill, by_area = (
            2 * candidates.skill + candidates.scale,
            2 * (skills + candidates.area) + candidates.scale,
        )
        buckets = by_skill, by_area
        item = np.hstack([np.take_along_axis(ranked, of[ranked].argsort(kind="stable"), 1) for of in buckets])
        sizes = np.bincount(np.concatenate([of[eligible] for of in buckets]), minlength=2 * (skills + areas))
        column = np.zeros(len(sizes), np.int64)
        column[by_skill] = column[by_area] = 2 * candidates.area + candidates.scale
        self.index = _CandidateIndex(
            np.append(0, sizes.cumsum()),
            column,
            np.ascontiguousarray(item, np.int32),
            np.ascontiguousarray(np.take_along_axis(distance, item, 1), np.float32),
            2 * skills,
        )

    def rank(
        self,
        correct: np.ndarray,
        items: np.ndarray,
        points: np.ndarray,
        language: np.ndarray,
        done: np.ndarray,
    ) -> RankedLists:
        """`correct` is (students, len(items)), and `language` (students,).

        `points` (students, areas, 2) indexes ABILITIES on each scale, with -1 for an area not sat.
        `done` (answers, 2) pairs a student with another item that they have seen, in order of student.
        """
        candidates, shape = self.candidates, (len(correct), self.policy.length)
        relevance = candidates.miss_relevance[items]
        costliest = np.argsort(relevance, kind="stable")[: np.isfinite(relevance).sum()]
        column = np.full(len(candidates.area), -1)
        column[items] = np.arange(len(items))
        attributes = np.column_stack(
            [candidates.area, candidates.skill, candidates.language, candidates.scale, column]
        )
        item, because = np.full((2, *shape), -1, np.int32)
        lists = RankedLists(item, because, np.zeros(shape, np.float32), np.zeros(shape, bool))
        _fill(
            lists,
            int(np.ceil(PRACTICE_SHARE * self.policy.length - 1e-9)),
            np.ascontiguousarray(correct, np.int8),
            items[costliest].astype(np.int32),
            np.ascontiguousarray(points.reshape(len(correct), -1), np.int16),
            language.astype(np.int8),
            np.ascontiguousarray(done, np.int64),
            attributes.astype(np.int32),
            self.index,
            np.ascontiguousarray(candidates.success, np.float32),
            self.outside,
        )
        return lists


AREA, SKILL, LANGUAGE, SCALE, COLUMN = range(5)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    lists: RankedLists,
    min_practice: int,
    correct: np.ndarray,
    costliest: np.ndarray,
    points: np.ndarray,
    language: np.ndarray,
    done: np.ndarray,
    attributes: np.ndarray,
    index: _CandidateIndex,
    success: np.ndarray,
    outside: np.ndarray,
) -> None:
    """Each pick depends on the ones before it, so this is a loop over students, compiled."""
    length = lists.item.shape[1]
    start, column, ranked, distance, first_area = index
    misses = np.empty(len(costliest) + 1, np.int32)
    practice, reason = np.empty(length, np.int32), np.empty(length, np.int32)
    in_skill = np.zeros(first_area // 2, np.int32)
    # These hold the last student for whom the thing was so, which saves clearing them.
    taken, served = np.full(len(attributes), -1, np.int32), np.full(len(attributes), -1, np.int32)
    reviewed, exhausted = np.full(len(in_skill), -1, np.int32), np.full(len(start), -1, np.int32)
    answer = 0
    for student in range(len(correct)):
        while answer < len(done) and done[answer, 0] == student:
            taken[done[answer, 1]] = student
            answer += 1
        missed = 0
        for item in costliest:
            misses[missed] = item
            missed += correct[student, attributes[item, COLUMN]] == 0

        wanted, found = length - min(missed, length - min_practice), 0
        for turn in range(4):
            max_in_skill = (1, 1, 2, length)[turn]
            for attempt in range(min(missed, 2 * length) if turn < 2 else length):
                if found == wanted:
                    break
                weak, first, last = -1, first_area, len(start) - 1
                if turn < 2:
                    weak = misses[attempt]
                    first = (
                        2 * attributes[weak, SKILL] if turn == 0 else first_area + 2 * attributes[weak, AREA]
                    )
                    last = first + 2
                    if served[weak] == student or exhausted[first] == student:
                        continue
                best, nearest = -1, np.float32(OFF_TARGET if turn < 2 else np.inf)
                for bucket in range(first, last):
                    point = points[student, column[bucket]]
                    for place in range(start[bucket], start[bucket + 1] if point >= 0 else 0):
                        item, gap = ranked[point, place], distance[point, place]
                        if gap > nearest or (gap == nearest and item > best):
                            break
                        if (
                            (attributes[item, COLUMN] < 0 or correct[student, attributes[item, COLUMN]] < 0)
                            and taken[item] != student
                            and in_skill[attributes[item, SKILL]] < max_in_skill
                            and (
                                attributes[item, LANGUAGE] < 0
                                or attributes[item, LANGUAGE] == language[student]
                            )
                        ):
                            best, nearest = item, gap
                if turn < 2 and (best < 0 or turn == 0):
                    exhausted[first] = student
                if best >= 0:
                    practice[found], reason[found], taken[best] = best, weak, student
                    in_skill[attributes[best, SKILL]] += 1
                    found += 1
                    if turn < 2:
                        served[weak] = student
                elif turn >= 2:
                    break
            if turn == 2 and found == 0:
                break

        row, reviews = 0, min(missed, length - found)
        for turn in range(2):  # one miss to a skill, and then any
            for weak in misses[:missed]:
                if row == reviews:
                    break
                if taken[weak] != student and (turn == 1 or reviewed[attributes[weak, SKILL]] != student):
                    taken[weak] = reviewed[attributes[weak, SKILL]] = student
                    lists.item[student, row] = lists.because[student, row] = weak
                    row += 1

        for pick in range(found):
            item, weak = practice[pick], reason[pick]
            in_skill[attributes[item, SKILL]] = 0
            if weak < 0:  # name the costliest miss in its skill, or else in its area
                for miss in misses[:missed]:
                    if attributes[miss, SKILL] == attributes[item, SKILL]:
                        weak = miss
                        break
                    if weak < 0 and attributes[miss, AREA] == attributes[item, AREA]:
                        weak = miss
            lists.item[student, reviews + pick], lists.because[student, reviews + pick] = item, weak

        for row in range(reviews + found):
            item = lists.item[student, row]
            point = points[student, 2 * attributes[item, AREA] + attributes[item, SCALE]]
            lists.expected_success[student, row] = success[point, item]
            lists.is_widened[student, row] = row >= reviews and outside[point, item]
