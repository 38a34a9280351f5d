import numpy as np
import pytest
from scipy.special import expit

from models.boltzmann.fitted import describe_machine
from models.boltzmann.neighbours import ABILITIES, CURVE_WEIGHT, TREND_RIDGE, neighbour_rates
from models.irt.items import ItemParameters
from models.recommender.ranking import Candidates, Policy, Ranker
from models.recommender.recommender import ItemBank, Recommender


def brute_force(candidates, policy, sheet, points, language, done):
    """One student's (item, because) rows, straight from the rule in the module's docstring."""
    misses = [i for i in np.flatnonzero(sheet == 0) if np.isfinite(candidates.miss_relevance[i])]
    misses.sort(key=lambda i: (candidates.miss_relevance[i], i))
    ranked = []
    for i in np.flatnonzero(candidates.is_candidate):
        point = points[candidates.area[i], candidates.scale[i]]
        is_seen = i in done or (i < len(sheet) and sheet[i] >= 0)
        if point >= 0 and not is_seen and candidates.language[i] in (-1, language):
            gap = abs(candidates.success[point, i] - np.float32(policy.target))
            is_off = gap > 0.05 or not abs(candidates.difficulty[i] - ABILITIES[point]) <= policy.delta
            ranked.append((gap + np.float32(is_off), i))
    ranked.sort()
    wanted = policy.length - min(len(misses), policy.length - -(-7 * policy.length // 10))
    practice = {}

    def take(pool, most, reason):
        skills = [candidates.skill[i] for i in practice]
        free = [i for i in pool if i not in practice and skills.count(candidates.skill[i]) < most]
        if free and len(practice) < wanted:
            practice[free[0]] = reason

    for alike in (candidates.skill, candidates.area):
        for weak in misses[: 2 * policy.length]:
            if weak not in practice.values():
                take([i for gap, i in ranked if gap < 1 and alike[i] == alike[weak]], 1, weak)
    for most in [2] * policy.length + [policy.length] * policy.length:
        take([i for _, i in ranked], most, None)
    for i, reason in practice.items():
        related = [
            weak
            for alike in (candidates.skill, candidates.area)
            for weak in misses
            if alike[weak] == alike[i]
        ]
        practice[i] = reason if reason is not None else [*related, -1][0]
    firsts = [
        weak for at, weak in enumerate(misses) if candidates.skill[weak] not in candidates.skill[misses[:at]]
    ]
    reviews = (firsts + [weak for weak in misses if weak not in firsts])[: policy.length - len(practice)]
    return [(weak, weak) for weak in reviews] + list(practice.items())


@pytest.mark.parametrize(
    ("bank", "policy"), [(0, Policy()), (6, Policy(0.2)), (150, Policy()), (400, Policy(0.8, 0.3, 4))]
)
def test_the_fast_lists_equal_brute_force(bank, policy):
    rng, own, students = np.random.default_rng(bank), 40, 150
    items = own + bank
    area, difficulty = rng.integers(3, size=items), rng.normal(size=items).round(1)
    candidates = Candidates(
        area=area,
        skill=5 * area + rng.integers(5, size=items),
        language=rng.choice([-1, 0, 1], items, p=[0.8, 0.1, 0.1]),
        scale=(np.arange(items) >= own).astype(int),
        success=expit(ABILITIES[:, None] - difficulty).round(2).astype(np.float32),  # rounded, to make ties
        difficulty=np.where(rng.random(items) < 0.1, np.nan, difficulty),
        miss_relevance=np.where(rng.random(items) < 0.1, np.nan, -rng.random(items).round(1)),
        is_candidate=rng.random(items) < 0.9,
    )
    correct = (rng.random((students, own)) < rng.random((students, 1)) ** 0.5).astype(np.int8)
    correct[rng.random(correct.shape) < rng.random((students, 1)) / 2] = -1
    points = rng.integers(40, 120, (students, 3, 2))
    points[::5, 0], correct[np.ix_(np.arange(0, students, 5), area[:own] == 0)] = -1, -1
    language = rng.integers(-1, 2, students)
    done = np.argwhere((rng.random((students, items)) < 0.05) & (np.arange(items) >= own))
    lists = Ranker(candidates, 3, policy).rank(correct, np.arange(own), points, language, done)
    for s in range(students):
        rows = [row for row in zip(lists.item[s], lists.because[s], strict=True) if row[0] >= 0]
        assert rows == brute_force(
            candidates, policy, correct[s], points[s], language[s], done[done[:, 0] == s, 1]
        )


def test_neighbours_equal_a_search():
    rng, k = np.random.default_rng(0), 50
    ability = rng.normal(size=(400, 1)).astype(np.float32)
    correct = np.where(rng.random((400, 1)) < 0.2, -1, rng.random((400, 1)) < expit(2 * ability)).astype(
        np.int8
    )
    rates = neighbour_rates(correct, ability, np.zeros(1), np.ones(1), k)[:, 0]
    position, answer = ability[correct >= 0].astype(float), correct[correct >= 0]
    for point, rate in zip(ABILITIES, rates, strict=True):
        near = np.argsort(np.abs(position - point))[:k]
        excess, offset = answer[near] - expit(position[near]), position[near] - position[near].mean()
        trend = offset @ excess / (offset @ offset + TREND_RIDGE / k)
        gap = np.clip(point, position.min(), position.max()) - position[near].mean()
        slow = expit(point) + excess.sum() / (k + CURVE_WEIGHT) + trend * gap
        assert rate == pytest.approx(np.clip(slow, 0.01, 0.99), abs=1e-5)


@pytest.fixture(scope="module")
def recommender(selection, two_areas):
    correct, area, _, slopes = two_areas
    machine, rng = selection[0].machine, np.random.default_rng(0)
    a = np.append(slopes.sum(axis=1), np.full(400, 1.5))
    params = ItemParameters(
        a, np.append(-machine.intercepts / a[:30], rng.uniform(-3, 3, 400)), np.zeros(430)
    )
    areas, every = np.append(area, np.arange(400) % 2), np.ones(430, bool)
    bank = ItemBank(areas, 8 * areas + rng.integers(8, size=430), np.full(430, -1), params, every, every)
    return Recommender(describe_machine(machine, correct, area, "RM", 300), bank, Policy())


def test_success_on_the_bank_is_as_expected(recommender, two_areas):
    correct, _, traits, _ = two_areas
    lists, bank = recommender.recommend(correct, np.arange(30)).lists, recommender.bank
    student, row = np.nonzero(lists.item >= 30)
    item = lists.item[student, row]
    true = expit(bank.params.a[item] * (traits[student, bank.area[item]] - bank.params.b[item]))
    assert np.bincount(student).min() >= 7
    assert lists.expected_success[student, row].mean() == pytest.approx(0.6, abs=0.01)
    assert true.mean() == pytest.approx(0.6, abs=0.03)


def test_later_answers_move_one_students_ability_and_list(recommender, two_areas):
    correct, items = two_areas[0][:3], np.arange(30)
    before = recommender.recommend(correct, items)
    practised = before.lists.item[1][before.lists.item[1] >= 30]
    after = recommender.recommend(correct, items, np.array([[1, item, 1] for item in practised]))
    areas = np.unique(recommender.bank.area[practised])
    assert (after.theta[1, areas] > before.theta[1, areas]).all()
    assert not set(practised) & set(after.lists.item[1])
    assert (after.lists.item[[0, 2]] == before.lists.item[[0, 2]]).all()

    miss = before.lists.item[1, 0]
    retried = recommender.recommend(correct, items, np.array([[1, miss, 1]]))
    assert retried.overall[1] > before.overall[1]
    assert miss not in retried.lists.item[1]
