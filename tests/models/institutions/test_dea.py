import numpy as np
import pytest
from scipy.optimize import linprog

from models.institutions.dea import efficiency, envelop


def whole_program(inputs, outputs, unit, variable_returns):
    """The textbook program, against every unit."""
    limits = np.block([[-inputs[unit][:, None], inputs.T], [np.zeros((outputs.shape[1], 1)), -outputs.T]])
    convexity = {"A_eq": [[0] + [1] * len(inputs)], "b_eq": [1]} if variable_returns else {}
    bounds = np.concatenate([np.zeros(inputs.shape[1]), -outputs[unit]])
    return linprog([1] + [0] * len(inputs), limits, bounds, **convexity).fun


def test_charnes_schools(shared_data):
    folder = shared_data / "institutions"
    sites = np.loadtxt(folder / "charnes1981.csv", delimiter=",", skiprows=1, usecols=range(1, 9))
    expected = np.loadtxt(folder / "charnes1981_reference_efficiency.csv", delimiter=",", skiprows=1)
    theta = efficiency(sites[:, :5], sites[:, 5:])
    assert theta == pytest.approx(expected[:, 1:].T, abs=1e-9)
    assert (theta == 1).sum(axis=1).tolist() == [19, 27]


@pytest.mark.parametrize(("width", "kind"), [(1, "smooth"), (8, "smooth"), (3, "counts"), (3, "skewed")])
def test_equals_the_whole_program(width, kind):
    random = np.random.default_rng(width)
    table = random.lognormal(0, 2.5 if kind == "skewed" else 0.6, (90, 2 * width))
    if kind == "counts":
        table = random.poisson(1.2, table.shape).astype(float)  # zeros, ties and copies
        table = table[table[:, :width].any(axis=1)]
    inputs, outputs = table[:, :width], table[:, width:]
    expected = [[whole_program(inputs, outputs, u, v) for u in range(len(table))] for v in (False, True)]
    assert efficiency(inputs, outputs) == pytest.approx(np.array(expected), abs=1e-7)


@pytest.mark.parametrize("kind", ["smooth", "counts"])
def test_peers_and_slacks_equal_the_textbooks_second_phase(kind):
    random = np.random.default_rng(3)
    table = random.lognormal(0, 0.6, (60, 4)) if kind == "smooth" else random.integers(1, 5, (60, 4)) * 1.0
    found = envelop(table[:, :2], table[:, 2:])
    signed, typical = table * [1, 1, -1, -1], np.unique(table, axis=0).mean(axis=0)
    points = signed * np.where([True, True, False, False], found.theta[0, :, None], 1)
    assert found.mixes @ signed + found.slacks == pytest.approx(points, abs=1e-5)
    most = [
        (p / typical).sum() - linprog((signed / typical).sum(axis=1), signed.T, p + 1e-9).fun for p in points
    ]
    assert (found.slacks / typical).sum(axis=1) == pytest.approx(most, abs=1e-5)
    peers = np.unique(found.mixes.indices)
    assert (found.theta[0, peers] == 1).all()
    assert not found.slacks[peers].any()


def test_a_weakly_efficient_unit_has_a_peer_and_a_slack():
    found = envelop(np.array([[4.0, 2], [8, 1], [10, 1], [8, 1], [np.nan, 1]]), np.ones((5, 1)))
    assert found.mixes.toarray()[:4].argmax(axis=1).tolist() == [0, 1, 1, 3]
    assert found.slacks[2:].ravel() == pytest.approx([2, 0, 0, 0, 0, 0, *[np.nan] * 3], nan_ok=True)


def test_where_nobody_makes_anything_nobody_has_a_peer():
    found = envelop(np.array([[1.0], [2]]), np.zeros((2, 1)))
    assert (found.theta[0].tolist(), found.mixes.nnz) == ([0, 0], 0)


def test_units_of_measure_and_row_order_change_nothing():
    table = np.random.default_rng(0).lognormal(size=(60, 4))
    rescaled = (table * [1e9, 1e-6, 1, 1e7])[::-1]
    expected = efficiency(table[:, :2], table[:, 2:])
    assert efficiency(rescaled[:, :2], rescaled[:, 2:])[:, ::-1] == pytest.approx(expected, abs=1e-9)


def test_figures_of_wildly_different_sizes_cost_only_a_few_units():
    table = np.random.default_rng(1).lognormal(0, 6, (100, 12))
    theta = efficiency(table[:, :6], table[:, 6:])
    assert np.isfinite(theta).mean() > 0.9


def test_a_trace_of_an_input_is_not_none():
    inputs = np.array([[0, 2.0], [1e-12, 1], [5, 1]])
    assert efficiency(inputs, np.ones((3, 1)))[:, 0].tolist() == [1, 1]


def test_empty_negative_and_costless_units_are_nobodys_peers():
    inputs = np.array([[2.0], [4], [np.nan], [-1], [0], [1]])
    outputs = np.array([[2.0], [2], [9], [9], [9], [np.nan]])
    assert efficiency(inputs, outputs)[0] == pytest.approx([1, 0.5, *[np.nan] * 4], nan_ok=True)
