import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from models.institutions import network
from models.institutions.grader import FOLDS, Grader, cross_validate

NO_GROUPS = np.zeros((250, 0), dtype=bool)


@pytest.fixture(scope="module")
def study():
    """Grades that no straight line separates."""
    inputs = np.random.default_rng(0).normal(size=(250, 3))
    grades = np.digitize(np.abs(inputs[:, 0] + inputs[:, 1]), [0.6, 1.4])
    inputs[::11, 2] = np.nan
    return inputs, grades, cross_validate(inputs, NO_GROUPS, grades)


def test_the_network_learns_what_the_linear_model_cannot(study):
    accuracy = {name: is_right.mean() for name, is_right in study[2].is_right.items()}
    assert accuracy["network"] > 0.8 > 0.5 > max(accuracy["linear"], accuracy["majority"])


def test_saved_grader_gives_the_cross_validated_answers_in_any_batch(study, tmp_path):
    inputs, grades, result = study
    result.grader.save(tmp_path / "grader")
    grader = Grader.load(tmp_path / "grader")
    chances = grader.probabilities(inputs, NO_GROUPS)
    assert ((chances.argmax(axis=1) == grades) == result.is_right["network"]).all()
    assert grader.probabilities(inputs[7:9], NO_GROUPS[:2]) == pytest.approx(chances[7:9])
    assert (grader.folds(inputs + 1) == FOLDS).all()


def test_row_order_changes_nothing(study):
    inputs, grades, result = study
    again = cross_validate(inputs[::-1], NO_GROUPS, grades[::-1])
    assert (again.grader.hidden == result.grader.hidden).all()


def test_a_fold_learns_nothing_from_its_held_out_rows():
    random = np.random.default_rng(0)
    features, grades = random.normal(size=(2, 3, 40)).astype(np.float32), random.integers(3, size=40)
    is_training = np.arange(40) % 2 == np.arange(2)[:, None]
    before = network.train(features, grades, is_training, [4, 3], seed=0)
    features[0, :, 1::2], grades[1::2] = 9, 0
    after = network.train(features, grades, is_training, [4, 3], seed=0)
    assert before[0][0] == pytest.approx(after[0][0], abs=1e-6)
    assert before[0][1] != pytest.approx(after[0][1], abs=1e-2)


def test_copies_of_a_row_share_a_fold_so_noise_is_not_learnt():
    random = np.random.default_rng(0)
    inputs, grades = np.tile(random.normal(size=(50, 12)), (5, 1)), np.tile(random.integers(4, size=50), 5)
    result = cross_validate(inputs, NO_GROUPS, grades)
    assert result.is_right["network"].mean() < 0.45
    held_out = result.grader.folds(inputs) == 0
    assert result.grader.scales[0, :, 0, -1] == pytest.approx(inputs[~held_out].max(axis=0))


def test_the_linear_baseline_is_logistic_regression(study):
    inputs = study[0][:, :2].astype(np.float32)
    grades = np.digitize(inputs.sum(axis=1) + np.nan_to_num(study[0][:, 2]), [-1, 1])
    layers = network.train(inputs.T[None], grades, np.ones((1, 250), bool), [3], seed=0)
    peer = LogisticRegression(tol=1e-8).fit(inputs, grades)
    assert network.probabilities(inputs.T[None], layers)[0] == pytest.approx(
        peer.predict_proba(inputs), abs=5e-3
    )


def test_a_selection_that_costs_accuracy_gives_way_to_every_input():
    """The grade lies in the small difference between two inputs, which entropy takes for copies."""
    first, other, difference = np.random.default_rng(0).normal(size=(3, 250))
    inputs, grades = np.column_stack([first, first + 0.2 * difference, other]), (difference > 0).astype(int)
    result = cross_validate(inputs, NO_GROUPS, grades)
    assert not result.uses_selection
    assert result.is_right["network"].mean() > result.is_right["selected"].mean() + 0.1
    served = result.grader.probabilities(inputs, NO_GROUPS).argmax(axis=1)
    assert ((served == grades) == result.is_right["unselected"]).all()


def test_the_paper_has_eight_hidden_units():
    assert network.hidden_units(inputs=9, grades=4) == 8
