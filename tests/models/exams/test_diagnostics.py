import numpy as np
import pytest

from models.exams.curves import ItemCurves
from models.exams.diagnostics import better_keys, cronbach_alpha, item_fit, option_statistics, reliability
from models.exams.groups import differential_functioning, skill_totals
from models.exams.posterior import Grid
from models.exams.scoring import estimate_abilities

GRID = Grid.normal(48, 5.5)


def invented(seed=0, items=40):
    rng = np.random.default_rng(seed)
    return ItemCurves(rng.uniform(1, 2.2, items), rng.normal(0.2, 0.8, items), np.full(items, 0.18)), rng


def test_item_rest_correlation_matches_the_formula():
    curves, rng = invented(items=8)
    correct = curves.simulate(rng.normal(size=300), rng)
    correct[:100, 0], correct[:, 7] = -1, 1
    found = option_statistics(correct, correct, 2)
    rest = correct[100:, 1:].mean(axis=1)
    assert found.rest_correlation[1, 0] == pytest.approx(np.corrcoef(correct[100:, 0], rest)[0, 1], abs=1e-3)
    assert found.students[:, 0].sum() == 200
    assert np.isnan(found.rest_correlation[1, 7])


def test_a_wrong_key_is_named_and_no_other():
    curves, rng = invented()
    right, key = curves.simulate(rng.normal(size=400), rng), rng.integers(5, size=40)
    chosen = np.where(right == 1, key, (key + rng.integers(1, 5, right.shape)) % 5).astype(np.int8)
    wrong = np.where(np.arange(40) == 6, (key + 1) % 5, key)
    suggested = better_keys(option_statistics((chosen == wrong).astype(np.int8), chosen, 5), wrong)
    assert {item: suggested[item] for item in np.flatnonzero(suggested >= 0)} == {6: key[6]}


@pytest.mark.parametrize("students", [300, 20_000])
def test_item_fit_is_an_effect_size_that_does_not_grow_with_the_sample(students):
    curves, rng = invented()
    correct = curves.simulate(rng.normal(size=students), rng)
    correct[:, 0] = rng.random(students) < 0.5
    rmsd = item_fit(correct, curves, GRID).rmsd
    assert rmsd[0] > 0.12
    assert rmsd[1:].max() < 0.08


def test_reliability_is_the_squared_correlation_with_the_truth():
    curves, rng = invented()
    theta = rng.normal(size=5000)
    correct = curves.simulate(theta, rng)
    abilities = estimate_abilities(correct, curves, GRID)
    assert reliability(abilities) == pytest.approx(np.corrcoef(theta, abilities.theta)[0, 1] ** 2, abs=0.01)
    covariance = np.cov(correct.T)
    assert cronbach_alpha(correct) == pytest.approx(40 / 39 * (1 - covariance.trace() / covariance.sum()))


@pytest.mark.parametrize("seed", range(5))
def test_planted_dif_is_found_although_the_groups_differ_in_ability(seed):
    curves, rng = invented(seed)
    planted = np.argsort(np.abs(curves.b + 0.4))[:4]
    harder = ItemCurves(curves.a, curves.b + 0.7 * np.isin(np.arange(40), planted), curves.c)
    correct = np.vstack(
        [curves.simulate(rng.normal(size=6000), rng), harder.simulate(rng.normal(-0.8, 1, 3000), rng)]
    )
    theta = estimate_abilities(correct, curves, GRID).theta
    [dif] = differential_functioning(correct, theta, np.repeat([0, 1], [6000, 3000]))
    assert set(np.flatnonzero(dif.grade != "A")) == set(planted)
    assert (dif.delta[planted] < -1).all()


def test_small_and_unknown_groups_get_no_dif():
    curves, rng = invented()
    theta = rng.normal(size=500)
    assert (
        differential_functioning(curves.simulate(theta, rng), theta, np.repeat([0, 1, -1], [300, 20, 180]))
        == []
    )


def test_skill_totals_count_only_what_was_presented():
    correct = np.array([[1, 0, -1, 1], [1, 1, 0, -1], [0, 0, -1, -1]], np.int8)
    totals = skill_totals(correct, np.array([0, 0, 1, 1]), np.array([0, 0, 1]), 2)
    assert totals.tolist() == [[[2, 2], [1, 0]], [[4, 2], [2, 0]], [[3, 1], [0, 0]]]
