import numpy as np
import pytest
import torch

from models.irt import likelihood
from models.irt.calibration import calibrate
from models.irt.items import ItemParameters
from models.irt.linking import link_to_curves
from models.irt.posterior import ResponseMatrix
from models.irt.scales import AbilityGrid
from models.irt.selection import select
from models.irt.sparse_responses import SparseResponses


def simulate(students, items, seed=0, guessing=0.0, mean=0.0, spread=1.0):
    rng = np.random.default_rng(seed)
    params = ItemParameters(
        rng.uniform(0.8, 2.2, items), rng.normal(0.2, 0.9, items), guessing * rng.uniform(0.3, 1.7, items)
    )
    return params, params.simulate(rng.normal(mean, spread, students), rng)


def with_gaps(correct, share):
    return np.where(np.random.default_rng(1).random(correct.shape) < share, -1, correct).astype(np.int8)


def log_likelihood(correct, params):
    return likelihood.expected_counts(
        ResponseMatrix(correct), params, AbilityGrid.normal(121, 6)
    ).log_likelihood


def test_gradient_and_observed_information_match_automatic_differentiation():
    params, correct = simulate(60, 5, guessing=0.2)
    correct[:, :3], grid = with_gaps(correct[:, :3], 0.3), AbilityGrid.normal(21, 4)
    theta, answers = torch.tensor(grid.theta)[:, None], torch.tensor(correct)

    def slow(flat):
        slope, intercept, floor = flat.view(3, -1)
        right = floor.sigmoid() + (1 - floor.sigmoid()) * (slope * theta + intercept).sigmoid()
        logs = (answers == 1).double() @ right.log().T + (answers == 0).double() @ (1 - right).log().T
        return (logs + torch.tensor(grid.log_prior)).logsumexp(1).sum()

    coefficients, fast = likelihood.to_coefficients(params), ResponseMatrix(correct, torch.float64)
    flat = torch.tensor(coefficients.T.ravel())
    value, gradient = likelihood.value_and_gradient(fast, coefficients, grid)
    assert value == pytest.approx(slow(flat).item())
    np.testing.assert_allclose(gradient.T.ravel(), torch.func.grad(slow)(flat), atol=1e-8)
    observed = likelihood.information(fast, coefficients, grid, observed=True).toarray()
    np.testing.assert_allclose(observed, -torch.autograd.functional.hessian(slow, flat), atol=1e-8)


def test_a_hard_3pl_rises_above_its_generating_curves():
    rng = np.random.default_rng(0)
    params = ItemParameters(rng.uniform(0.4, 4, 45), rng.normal(2.1, 0.8, 45), rng.uniform(0.05, 0.3, 45))
    correct = params.simulate(rng.normal(size=50_000), rng)
    fit = calibrate(correct)
    assert fit.converged
    # An optimum lies above the truth by about half the number of parameters.
    assert log_likelihood(correct, fit.params) - log_likelihood(correct, params) > 135 / 2 - 25


@pytest.mark.parametrize(("model", "students", "guessing"), [("2PL", 1000, 0.0), ("3PL", 12_000, 0.2)])
def test_intervals_cover_the_truth_95_times_in_100(model, students, guessing):
    covered = []
    for seed in range(8):
        params, correct = simulate(students, 25, seed, guessing)
        fit = calibrate(with_gaps(correct, 0.2), model)
        covered.append(
            (np.abs(fit.params.rows() - params.rows()) < 1.96 * fit.errors.rows())[:, : int(model[0])]
        )
    assert 0.92 < np.mean(covered) < 0.98


def test_row_order_and_seed_change_nothing_that_matters():
    _, correct = simulate(33_000, 12, guessing=0.2)
    one, other = calibrate(correct), calibrate(correct[::-1], seed=1)
    assert (np.abs(one.params.rows() - other.params.rows()) < 0.1 * one.errors.rows()).all()


def test_a_wide_sparse_bank_is_recovered():
    params, correct = simulate(3000, likelihood.MAX_COUPLED_ITEMS + 20)
    fit = calibrate(with_gaps(correct, 0.85), "2PL")
    assert fit.converged
    assert 0.88 < (np.abs(fit.params.b - params.b) < 1.96 * fit.errors.b).mean() < 0.995


def test_a_fit_that_is_cut_short_says_so():
    assert not calibrate(simulate(2000, 20, guessing=0.2)[1], max_steps=2).converged


def test_anchors_hold_the_scale_and_one_that_drifted_is_let_go():
    params, correct = simulate(4000, 24, mean=0.6, spread=1.25)
    held = ItemParameters(params.a, params.b + 0.8 * (np.arange(24) == 3), params.c).where(np.arange(24) < 10)
    chosen = select(correct, held)
    assert np.flatnonzero(chosen.has_drifted).tolist() == [3]
    assert chosen.drift[3] > 0.1
    assert (chosen.fit.mean, chosen.fit.spread) == pytest.approx((0.6, 1.25), abs=0.06)
    np.testing.assert_allclose(chosen.fit.params.rows()[4:10], params.rows()[4:10], atol=1e-9)
    assert (np.abs(chosen.fit.params.b - params.b) < 4 * chosen.fit.errors.b)[10:].all()


def test_items_beside_anchors_that_allow_for_guessing_allow_for_it_too():
    params, correct = simulate(600, 30, guessing=0.2, mean=0.3)
    chosen = select(correct, params.where(np.arange(30) < 12))
    assert chosen.fit.model == "3PL"
    assert chosen.fit.mean == pytest.approx(0.3, abs=0.12)


def test_linking_finds_the_population():
    params, correct = simulate(5000, 20, mean=0.5, spread=0.8)
    fit = link_to_curves(calibrate(correct, "2PL"), params)
    assert (fit.mean, fit.spread) == pytest.approx((0.5, 0.8), abs=0.04)


@pytest.mark.parametrize(
    ("students", "guessing", "model", "is_shrunken"),
    [
        (30, 0.2, "1PL", True),
        (150, 0.0, "1PL", False),
        (500, 0.2, "2PL", False),
        (3000, 0.0, "2PL", False),
        (3000, 0.25, "3PL", False),
    ],
)
def test_the_model_is_what_the_data_can_bear(students, guessing, model, is_shrunken):
    chosen = select(simulate(students, 20, guessing=guessing)[1])
    assert (chosen.fit.model, chosen.is_shrunken) == (model, is_shrunken)


def test_coin_tosses_fail_the_held_out_test():
    chosen = select(np.random.default_rng(0).integers(2, size=(400, 12)).astype(np.int8))
    assert chosen.is_shrunken
    assert "did not predict held-out students" in chosen.reason


@pytest.mark.parametrize("students", [1, 2, 30])
def test_a_small_class_with_odd_items_gets_tame_curves(students):
    _, correct = simulate(students, 12)
    correct[:, 0], correct[:, 1], correct[:, 2], correct[0, 4:] = 1, 0, -1, -1
    fit = select(correct).fit
    assert fit.converged
    assert fit.params.b[0] < 0 < fit.params.b[1]
    assert not fit.params.known[2]
    assert np.nanmax(np.abs(fit.params.b)) < 6


def test_the_sparse_pass_counts_as_the_dense_one_does():
    params, correct = simulate(300, 30, guessing=0.2)
    correct, grid = with_gaps(correct, 0.9), AbilityGrid.normal(21, 4)
    dense, sparse = (
        likelihood.expected_counts(kind(correct), params, grid) for kind in (ResponseMatrix, SparseResponses)
    )
    np.testing.assert_allclose([sparse.right, sparse.presented], [dense.right, dense.presented], atol=1e-4)
    assert sparse.log_likelihood == pytest.approx(dense.log_likelihood)
