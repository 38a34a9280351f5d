"""The machine against enumeration of every sheet, and against the paper's own layers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import truncnorm

from models.boltzmann.layers import DeepMachine
from models.boltzmann.relevance import Relevance
from models.boltzmann.traits import name_traits

SHEETS = np.array(list(product((0, 1), repeat=8)), np.int8)
AXIS = np.array([0.8, 0.6])


def enumerated(machine):
    """p(x) and E[t | x] of every complete sheet, from the Gaussian integral."""
    score = SHEETS @ machine.slopes - machine.tilt
    means = np.linalg.solve(machine.precision, score.T).T
    return softmax(SHEETS @ machine.intercepts + 0.5 * (score * means).sum(axis=1)), means


def with_gaps(rows=40):
    rng = np.random.default_rng(1)
    return np.where(rng.random((rows, 8)) < 0.4, -1, SHEETS[rng.integers(256, size=rows)]).astype(np.int8)


def completions(sheet):
    return ((sheet == SHEETS) | (sheet < 0)).all(axis=1)


def test_likelihood_and_traits_of_complete_sheets_are_exact(small):
    chance, means = enumerated(small)
    assert np.exp(small.log_likelihood(SHEETS)) == pytest.approx(chance, rel=0.01)
    assert small.infer(SHEETS) == pytest.approx(means, abs=1e-5)


def test_missing_answers_are_summed_out(small):
    chance, means = enumerated(small)
    sheets = with_gaps()
    weights = np.array([completions(sheet) * chance for sheet in sheets])
    total = weights.sum(axis=1)
    assert np.exp(small.log_likelihood(sheets)) == pytest.approx(total, rel=0.01)
    assert small.infer(sheets) == pytest.approx(weights @ means / total[:, None], abs=0.01)


def test_leaving_an_answer_out_equals_hiding_it(small):
    chance, means = enumerated(small)
    sheets = with_gaps(10)
    predicted, position = small.leave_one_out(sheets, np.tile(AXIS, (8, 1)))
    for student, item in np.argwhere(sheets >= 0):
        weights = completions(np.where(np.arange(8) == item, -1, sheets[student])) * chance
        assert predicted[student, item] == pytest.approx(weights @ SHEETS[:, item] / weights.sum(), abs=0.005)
        assert position[student, item] == pytest.approx(weights @ means @ AXIS / weights.sum(), abs=0.01)


def test_the_mean_field_is_close_to_summing_out(selection, two_areas):
    machine, sheets = selection[0].machine, two_areas[0][:50].copy()
    sheets[:, :2] = -1
    filled = np.repeat(sheets[:, None], 4, axis=1)
    filled[:, :, :2] = list(product((0, 1), repeat=2))
    weights = softmax(machine.log_likelihood(filled.reshape(-1, 30)).reshape(50, 4), axis=1)
    exact = np.einsum("sc,sct->st", weights, machine.infer(filled.reshape(-1, 30)).reshape(50, 4, 2))
    assert machine.infer(sheets) == pytest.approx(exact, abs=0.01)
    assert machine.infer(sheets[:, 2:], np.arange(2, 30)) == pytest.approx(machine.infer(sheets), abs=1e-5)


def test_traits_do_not_depend_on_who_else_is_in_the_batch(selection, two_areas):
    machine, sheets = selection[0].machine, two_areas[0][:30].copy()
    sheets[np.random.default_rng(0).random(sheets.shape) < np.linspace(0, 0.5, 30)[:, None]] = -1
    alone = np.vstack([machine.infer(sheet[None]) for sheet in sheets])
    assert np.array_equal(machine.infer(sheets[::-1])[::-1], alone)


def test_the_papers_energy_gives_the_same_distribution(small):
    deep = DeepMachine.from_machine(small, AXIS)
    coupling = np.block([[np.eye(2), -deep.V[:, None]], [-deep.V, np.ones(1)]])
    drive = np.column_stack([SHEETS @ deep.W.T + deep.b, np.full(256, deep.c)])
    hidden = np.linalg.solve(coupling, drive.T).T
    chance, means = enumerated(small)
    assert softmax(SHEETS @ deep.a + 0.5 * (drive * hidden).sum(axis=1)) == pytest.approx(chance)
    assert deep.expected_overall(SHEETS) == pytest.approx(hidden[:, 2])
    assert np.corrcoef(hidden[:, 2], means @ AXIS)[0, 1] == pytest.approx(1)


def test_gibbs_sampling_draws_from_the_machine(small):
    deep, rng = DeepMachine.from_machine(small, AXIS), np.random.default_rng(0)
    sheet = np.array([1, 1, 1, -1, -1, -1, -1, -1], np.int8)
    x, y, z = deep.gibbs(np.tile(sheet, (8000, 1)), 40, rng)
    weights = completions(sheet) * enumerated(small)[0]
    assert x.mean(axis=0) == pytest.approx(weights @ SHEETS / weights.sum(), abs=0.02)
    assert z.mean() == pytest.approx(weights @ deep.expected_overall(SHEETS) / weights.sum(), abs=0.08)
    assert y.min() > 0


def test_traits_are_rectified_at_zero():
    deep = DeepMachine(np.zeros((2, 1)), np.zeros(2), np.zeros(1), np.array([-1.0, -40.0]), 0.0)
    y = deep.sample_traits(np.zeros((20_000, 1)), np.zeros(20_000), np.random.default_rng(0))
    assert y.min() >= 0
    assert y.mean(axis=0) == pytest.approx([truncnorm.mean(-b, np.inf, b) for b in deep.b], rel=0.03)


def test_relevance_equals_propagation_layer_by_layer(small):
    deep, mean = DeepMachine.from_machine(small, AXIS), small.mean_response
    overall = small.infer(SHEETS) @ AXIS
    relevance, bias_share = Relevance.of(small, AXIS, np.ones(8)).explain(SHEETS, overall)
    stretch, shift = np.polyfit(overall, deep.expected_overall(SHEETS), 1)
    feedback = np.linalg.inv(np.eye(2) - np.outer(deep.V, deep.V))
    into_y, y_bias = feedback @ deep.W, feedback @ (deep.W @ mean + deep.b + deep.c * deep.V)
    for student in range(0, 256, 17):
        inputs = SHEETS[student] - mean
        y = into_y @ inputs + y_bias
        z = deep.V @ y + deep.c
        of_traits = [y[k] * deep.V[k] / z * z for k in range(2)]
        of_items = [sum(inputs[i] * into_y[k, i] / y[k] * of_traits[k] for k in range(2)) for i in range(8)]
        of_bias = deep.c + sum(y_bias[k] / y[k] * of_traits[k] for k in range(2))
        assert relevance[student] == pytest.approx(np.array(of_items) / stretch, abs=1e-5)
        assert bias_share[student] == pytest.approx((of_bias - shift) / stretch, abs=1e-4)


def test_removing_the_costliest_misses_moves_the_trait_more_than_random_ones(selection, two_areas):
    machine, (correct, area, *_) = selection[0].machine, two_areas
    axis = name_traits(machine.slopes, area, "RM").overall
    correct = correct[(correct == 0).sum(axis=1) > 8]
    rises = []
    for order in (
        Relevance.of(machine, axis, np.ones(30)).of_a_miss,
        np.random.default_rng(0).random(correct.shape),
    ):
        removed = correct.copy()
        np.put_along_axis(removed, np.where(correct == 0, order, np.inf).argsort(axis=1)[:, :3], -1, axis=1)
        rises.append(((machine.infer(removed) - machine.infer(correct)) @ axis).mean())
    assert rises[0] > 1.3 * rises[1] > 0


def test_named_traits_do_not_depend_on_the_frame(selection, two_areas):
    rng, area = np.random.default_rng(0), two_areas[1]
    slopes = np.column_stack([selection[0].machine.slopes, rng.normal(0, [0.5, 0.2], (30, 2))])
    turn = np.linalg.qr(rng.standard_normal((4, 4)))[0]
    first, second = name_traits(slopes, area, "RM"), name_traits(slopes @ turn, area, "RM")
    assert first.names == second.names == ("R", "M", "other 1", "other 2")
    assert second.loadings(slopes @ turn) == pytest.approx(first.loadings(slopes))
    assert second.overall == pytest.approx(first.overall @ turn)


def test_areas_that_one_trait_explains_share_its_name(selection, two_areas):
    slopes = selection[0].machine.slopes
    assert name_traits(slopes, np.repeat([0, 1, 2], [7, 8, 15]), "ABM").names == ("A+B", "M")
    assert name_traits(slopes[:, :1], two_areas[1], "RM").names == ("R+M",)


def test_an_uncoupled_item_leaves_the_population_alone(small):
    longer = replace(
        small,
        intercepts=np.append(small.intercepts, 0),
        slopes=np.vstack([small.slopes, 2 * AXIS]),
        coupled=np.append(small.coupled, False),
    )
    unseen, right = (np.column_stack([SHEETS, np.full(256, value, np.int8)]) for value in (-1, 1))
    assert longer.infer(unseen) == pytest.approx(small.infer(SHEETS), abs=1e-5)
    assert (longer.infer(right) @ AXIS > small.infer(SHEETS) @ AXIS).all()
