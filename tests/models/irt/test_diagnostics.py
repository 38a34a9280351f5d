import numpy as np
import pytest

from models.irt.diagnostics import better_keys, cronbach_alpha, item_fit, option_statistics, reliability
from models.irt.groups import differential_functioning, skill_totals
from models.irt.items import ItemParameters
from models.irt.scales import AbilityGrid
from models.irt.scoring import estimate_abilities

GRID = AbilityGrid.normal(48, 5.5)


def invented(seed=0, items=40):
    rng = np.random.default_rng(seed)
    return ItemParameters(rng.uniform(1, 2.2, items), rng.normal(0.2, 0.8, items), np.full(items, 0.18)), rng


def test_item_rest_correlation_matches_the_formula():
    params, rng = invented(items=8)
    correct = params.simulate(rng.normal(size=300), rng)
    correct[:100, 0], correct[:, 7] = -1, 1
    found = option_statistics(correct, correct, 2)
    rest = correct[100:, 1:].mean(axis=1)
    assert found.rest_correlation[1, 0] == pytest.approx(np.corrcoef(correct[100:, 0], rest)[0, 1], abs=1e-3)
    assert found.students[:, 0].sum() == 200
    assert np.isnan(found.rest_correlation[1, 7])


def test_a_wrong_key_is_named_and_no_other():
    params, rng = invented()
    right, key = params.simulate(rng.normal(size=400), rng), rng.integers(5, size=40)
    chosen = np.where(right == 1, key, (key + rng.integers(1, 5, right.shape)) % 5).astype(np.int8)
    wrong = np.where(np.arange(40) == 6, (key + 1) % 5, key)
    suggested = better_keys(option_statistics((chosen == wrong).astype(np.int8), chosen, 5), wrong)
    assert {item: suggested[item] for item in np.flatnonzero(suggested >= 0)} == {6: key[6]}


@pytest.mark.parametrize("students", [300, 20_000])
def test_item_fit_is_an_effect_size_that_does_not_grow_with_the_sample(students):
    params, rng = invented()
    correct = params.simulate(rng.normal(size=students), rng)
    correct[:, 0] = rng.random(students) < 0.5
    rmsd = item_fit(correct, params, GRID).rmsd
    assert rmsd[0] > 0.12
    assert rmsd[1:].max() < 0.08


def test_reliability_is_the_squared_correlation_with_the_truth():
    params, rng = invented()
    theta = rng.normal(size=5000)
    correct = params.simulate(theta, rng)
    abilities = estimate_abilities(correct, params, GRID)
    assert reliability(abilities) == pytest.approx(np.corrcoef(theta, abilities.theta)[0, 1] ** 2, abs=0.01)
    covariance = np.cov(correct.T)
    assert cronbach_alpha(correct) == pytest.approx(40 / 39 * (1 - covariance.trace() / covariance.sum()))


@pytest.mark.parametrize("seed", range(5))
def test_planted_dif_is_found_although_the_groups_differ_in_ability(seed):
    params, rng = invented(seed)
    planted = np.argsort(np.abs(params.b + 0.4))[:4]
    harder = ItemParameters(params.a, params.b + 0.7 * np.isin(np.arange(40), planted), params.c)
    correct = np.vstack(
        [params.simulate(rng.normal(size=6000), rng), harder.simulate(rng.normal(-0.8, 1, 3000), rng)]
    )
    theta = estimate_abilities(correct, params, GRID).theta
    [dif] = differential_functioning(correct, theta, np.repeat([0, 1], [6000, 3000]))
    assert set(np.flatnonzero(dif.grade != "A")) == set(planted)
    assert (dif.delta[planted] < -1).all()


def test_small_and_unknown_groups_get_no_dif():
    params, rng = invented()
    theta = rng.normal(size=500)
    assert (
        differential_functioning(params.simulate(theta, rng), theta, np.repeat([0, 1, -1], [300, 20, 180]))
        == []
    )


def test_skill_totals_count_only_what_was_presented():
    correct = np.array([[1, 0, -1, 1], [1, 1, 0, -1], [0, 0, -1, -1]], np.int8)
    totals = skill_totals(correct, np.array([0, 0, 1, 1]), np.array([0, 0, 1]), 2)
    assert totals.tolist() == [[[2, 2], [1, 0]], [[4, 2], [2, 0]], [[3, 1], [0, 0]]]
