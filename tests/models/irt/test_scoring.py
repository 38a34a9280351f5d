import numpy as np
import pytest

from models.irt import posterior
from models.irt.items import ItemParameters, ScoringKey
from models.irt.scales import ENEM_SCALES, agrees
from models.irt.scoring import estimate_abilities
from models.score_audit.colours import rival_of_class, sheet_evidence, stray_sheets


@pytest.fixture
def test():
    rng = np.random.default_rng(0)
    params = ItemParameters(rng.uniform(0.5, 4, 45), rng.normal(0.5, 1, 45), rng.uniform(0, 0.3, 45))
    return params, params.simulate(rng.normal(size=500), rng), rng


def slow_posterior(answers, params):
    theta = np.linspace(-4, 4, 40)
    weight = np.exp(-(theta**2) / 2) / np.exp(-(theta**2) / 2).sum()
    for answer, (a, b, c) in zip(answers, params.rows(), strict=True):
        if answer >= 0 and not np.isnan(a):
            right = c + (1 - c) / (1 + np.exp(-a * (theta - b)))
            weight = weight * (right if answer else 1 - right)
    mean = weight @ theta / weight.sum()
    return mean, np.sqrt(weight @ (theta - mean) ** 2 / weight.sum()), np.log(weight.sum())


def test_abilities_match_the_formula_with_gaps_and_items_left_out(test):
    params, correct, rng = test
    correct[:, :20][rng.random((500, 20)) < 0.3] = -1
    correct[0] = -1
    params = params.where(np.arange(45) % 11 > 0)
    found = estimate_abilities(correct, params)
    expected = [slow_posterior(row, params) for row in correct[:60]]
    np.testing.assert_allclose(np.c_[found.theta, found.se, found.log_likelihood][:60], expected, atol=2e-5)


def test_row_order_and_block_size_change_nothing(test, monkeypatch):
    params, correct, rng = test
    theta, order = estimate_abilities(correct, params).theta, rng.permutation(500)
    monkeypatch.setattr(posterior, "BLOCK_ROWS", 37)
    np.testing.assert_allclose(estimate_abilities(correct[order], params).theta, theta[order], atol=1e-5)


def test_the_most_extreme_real_parameters_give_finite_scores():
    params = ItemParameters.from_rows([(8.8, 61, 0.0), (8.8, -2.6, 0.0), (0.02, 3, 0.5)])
    found = estimate_abilities(np.array([[1, 0, 1], [0, 1, 0]], np.int8), params)
    assert np.isfinite([found.theta, found.se]).all()


def test_person_fit_marks_a_student_who_gets_only_the_hard_items(test):
    params, correct, _ = test
    correct[0] = params.b > np.median(params.b)
    fit = estimate_abilities(correct, params).person_fit
    assert fit[0] < -4
    assert (fit[1:] < -2).mean() < 0.04


def test_scores_agree_within_a_tenth_and_never_with_a_missing_one():
    assert ENEM_SCALES["MT"].score(np.array([1.0])) == [629.7]
    found = agrees(np.array([512.3, 512.4, 500.0]), np.array([512.2, 512.2, np.nan]))
    assert found.tolist() == [True, False, False]


def test_only_the_true_colour_explains_a_sheet(test):
    params, correct, rng = test
    key, order = rng.integers(5, size=45), rng.permutation(45)
    chosen = np.where(correct == 1, key, (key + rng.integers(1, 5, correct.shape)) % 5).astype(np.int8)
    rules = ScoringKey(params, key), ScoringKey(params[order], key[order])
    evidence = np.stack([sheet_evidence(chosen, scoring) for scoring in rules])
    assert not stray_sheets(evidence).any()
    assert stray_sheets(evidence[::-1])[correct.sum(axis=1) >= 28].all()
    assert (rival_of_class(evidence[:, :30]), rival_of_class(evidence[::-1, :30])) == (0, 1)
    for guesses in rng.integers(5, size=(30, 30, 45), dtype=np.int8):
        assert rival_of_class(np.stack([sheet_evidence(guesses, scoring) for scoring in rules])) == 0
