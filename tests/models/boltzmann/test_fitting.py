import numpy as np
import pytest
from scipy.special import expit

from models.boltzmann.fitted import describe_machine
from models.boltzmann.fitting import _Objective, choose_traits, fit_machine, shrunken_1pl
from models.boltzmann.generative import generative_p_values
from models.boltzmann.linking import link_items
from models.boltzmann.nodes import draw_nodes
from models.boltzmann.traits import name_traits
from models.irt.items import ItemParameters


def two_pl(students, items, seed=0):
    rng = np.random.default_rng(seed)
    slopes, a, trait = rng.uniform(0.4, 1.8, items), rng.uniform(-2.4, 2.4, items), rng.normal(size=students)
    return (
        (rng.random((students, items)) < expit(np.outer(trait, slopes) - a)).astype(np.int8),
        slopes,
        a,
        trait,
    )


def test_example_1_is_within_a_tenth_of_the_reference_errors():
    errors = []
    for seed in range(5):
        correct, slopes, a, _ = two_pl(5000, 50, seed)
        machine = fit_machine(correct).machine
        errors.append(
            np.sqrt(np.mean(np.square([machine.slopes[:, 0] - slopes, machine.intercepts + a]), axis=1))
        )
    assert (np.mean(errors, axis=0) <= 1.1 * np.array([0.075, 0.054])).all()


def test_bic_finds_the_two_areas_and_their_correlation(selection, two_areas):
    (chosen, tried), (correct, area, traits, slopes) = selection, two_areas
    assert [fit.machine.traits for fit in tried] == [1, 2, 3]
    assert chosen is tried[1]
    axes = name_traits(chosen.machine.slopes, area, "RM")
    assert axes.correlations[0, 1] == pytest.approx(0.5, abs=0.05)
    assert np.sqrt(np.mean((axes.loadings(chosen.machine.slopes) - slopes) ** 2)) < 0.12
    assert np.diag(np.corrcoef(axes.named @ chosen.machine.infer(correct).T, traits.T), 2).min() > 0.85


def test_the_gradient_matches_finite_differences(two_areas):
    rng = np.random.default_rng(0)
    correct = np.where(rng.random((200, 6)) < 0.3, -1, two_areas[0][:200, 12:18])
    objective = _Objective(correct, np.arange(6) < 4, *draw_nodes(2, 256, 0))
    weights, step = rng.normal(0.5, 0.5, (6, 3)), 0.01
    slow = [
        (objective(weights + nudge)[0] - objective(weights - nudge)[0]) / (2 * step)
        for nudge in step * np.eye(18).reshape(18, 6, 3)
    ]
    assert objective(weights)[1].ravel() == pytest.approx(slow, abs=0.03)


def test_row_order_does_not_change_the_fit():
    correct = two_pl(1000, 20)[0]
    assert fit_machine(correct[::-1]).machine.slopes == pytest.approx(
        fit_machine(correct).machine.slopes, abs=0.005
    )


def test_a_sparse_log_is_fitted():
    correct, _, a, trait = two_pl(3000, 600)
    correct[np.random.default_rng(1).random(correct.shape) > 0.04] = -1
    fit = fit_machine(correct)
    assert fit.converged
    assert np.corrcoef(fit.machine.infer(correct)[:, 0], trait)[0, 1] > 0.87
    assert np.corrcoef(fit.machine.intercepts, -a)[0, 1] > 0.97


def awkward_data():
    rng = np.random.default_rng(0)
    coin = rng.integers(2, size=(300, 12))
    return {
        "all right": np.ones((300, 12)),
        "all wrong": np.zeros((300, 12)),
        "noise": coin,
        "copies of one item": np.repeat(coin[:, :1], 60, axis=1),
        "opposites": np.tile(np.column_stack([coin[:, 0], 1 - coin[:, 0]]), 6),
        "a perfect ladder": rng.random((300, 1)) > np.linspace(0, 1, 40),
        "one answer each": np.where(np.arange(12) == rng.integers(12, size=(300, 1)), coin, -1),
        "two groups with no item in common": np.where(np.arange(12) // 6 == coin[:, :1], coin, -1),
        "an item nobody saw": np.where(np.arange(12) == 3, -1, coin),
        "one student": coin[:1],
    }


@pytest.mark.parametrize("name", awkward_data())
def test_no_data_make_the_fit_diverge(name):
    correct = awkward_data()[name].astype(np.int8)
    chosen, tried = choose_traits(correct, 3)
    assert all(fit.log_likelihood < 1e-3 for fit in tried)
    for machine in (chosen.machine, shrunken_1pl(correct)):
        assert np.linalg.eigvalsh(machine.precision).min() > 0
        assert np.abs(machine.slopes).max() < 15
        assert np.abs(machine.infer(correct)).max() < 8


def test_p_values_accept_the_machines_own_data_and_reject_others(selection, two_areas):
    one_trait, two_traits = (fit.machine for fit in selection[1][:2])
    own = generative_p_values(two_traits, two_traits.simulate(1000, np.random.default_rng(1)), np.eye(2))
    assert min(own.items, own.item_pairs, *own.traits) > 0.01
    assert generative_p_values(one_trait, two_areas[0][:1000], np.eye(1)).item_pairs == 0


def test_a_weaker_sitting_stays_weaker_on_the_traits():
    rng = np.random.default_rng(0)
    params = ItemParameters(rng.uniform(1, 2, 80), rng.normal(0, 1, 80), np.zeros(80))
    regular = params[:40].simulate(rng.normal(size=2000), rng)
    fitted = describe_machine(fit_machine(regular).machine, regular, np.zeros(40, int), ["MT"], 200)
    linked = link_items(fitted, regular, np.arange(40), np.zeros(80, int), params)
    second = params[40:].simulate(np.full(500, -1.0), rng)
    assert linked.machine.infer(second, np.arange(40, 80)).mean() == pytest.approx(-0.9, abs=0.12)
