import csv
from fractions import Fraction

import numpy as np
import pytest

from models.institutions import ahp


def reference(shared_data, name):
    with (shared_data / "institutions" / name).open() as file:
        return np.array([[float(Fraction(cell)) for cell in row[1:]] for row in list(csv.reader(file))[1:]])


def consistent(weights):
    return np.divide.outer(weights, weights)


def test_the_papers_matrix(shared_data):
    found = ahp.priorities(reference(shared_data, "judgements_henan.csv"))
    assert found.weights == pytest.approx([0.1965, 0.2775, 0.0332, 0.0263, 0.0629, 0.1005, 0.3031], abs=1e-4)
    assert (found.eigenvalue, found.consistency_ratio) == pytest.approx((7.686, 0.087), abs=1e-3)


def test_saatys_drinks(shared_data):
    found = ahp.priorities(reference(shared_data, "judgements_saaty_drinks.csv"))
    assert found.weights == pytest.approx([0.177, 0.019, 0.042, 0.116, 0.190, 0.129, 0.327], abs=1e-3)
    assert found.consistency_ratio == pytest.approx(0.022, abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 3, 9, 20])
def test_weights_are_the_principal_eigenvector(size):
    logs = np.triu(np.random.default_rng(size).uniform(-2.1, 2.1, (size, size)), 1)
    matrix = np.exp(logs - logs.T)
    values, vectors = np.linalg.eig(matrix)
    vector = vectors[:, values.real.argmax()].real
    found = ahp.priorities(matrix)
    assert found.weights == pytest.approx(vector / vector.sum(), abs=1e-10)
    assert found.is_consistent == (size < 3)


def test_the_simulated_random_index_continues_the_table():
    assert ahp.RANDOM_INDEX[15] - 0.02 < ahp.random_index(16) < ahp.random_index(30) < 1.75


def test_experts_combine_by_geometric_mean():
    combined = ahp.combine(np.array([consistent([9.0, 1]), consistent([1.0, 4])]))
    assert combined == pytest.approx(consistent([3.0, 2]))


def test_a_comparison_entered_the_wrong_way_round_is_blamed():
    matrix = consistent([8.0, 4, 2, 1, 2])
    matrix[1, 3], matrix[3, 1] = matrix[3, 1], matrix[1, 3]
    (blamed,) = ahp.revisions(matrix)
    assert (blamed.row, blamed.column, blamed.given, blamed.suggested) == (3, 1, 4, 0.25)
    assert blamed.ratio_after == pytest.approx(0, abs=1e-9)


def test_a_circle_of_three_blames_all_three():
    circle = np.array([[1, 3, 1 / 3], [1 / 3, 1, 3], [3, 1 / 3, 1]])
    assert {(r.row, r.column) for r in ahp.revisions(circle)} == {(0, 1), (1, 2), (2, 0)}


def test_each_judgement_shifts_by_at_most_one_step_of_the_scale():
    weights = ahp.shifted_weights(consistent([3.0, 1]), draws=50, seed=0)
    assert set((weights[:, 0] / weights[:, 1]).round(9)) == {2, 3, 4}
