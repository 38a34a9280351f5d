import numpy as np
import pytest

from models.exams import posterior
from models.exams.colours import rival_of_class, sheet_evidence, stray_sheets
from models.exams.curves import ItemCurves
from models.exams.scoring import ENEM_SCALES, agrees, estimate_abilities
from models.exams.trial import Rule


@pytest.fixture
def test():
    rng = np.random.default_rng(0)
    curves = ItemCurves(rng.uniform(0.5, 4, 45), rng.normal(0.5, 1, 45), rng.uniform(0, 0.3, 45))
    return curves, curves.simulate(rng.normal(size=500), rng), rng


def slow_posterior(answers, curves):
    theta = np.linspace(-4, 4, 40)
    weight = np.exp(-(theta**2) / 2) / np.exp(-(theta**2) / 2).sum()
    for answer, (a, b, c) in zip(answers, curves.rows(), strict=True):
        if answer >= 0 and not np.isnan(a):
            right = c + (1 - c) / (1 + np.exp(-a * (theta - b)))
            weight = weight * (right if answer else 1 - right)
    mean = weight @ theta / weight.sum()
    return mean, np.sqrt(weight @ (theta - mean) ** 2 / weight.sum()), np.log(weight.sum())


def test_abilities_match_the_formula_with_gaps_and_items_left_out(test):
    curves, correct, rng = test
    correct[:, :20][rng.random((500, 20)) < 0.3] = -1
    correct[0] = -1
    curves = curves.where(np.arange(45) % 11 > 0)
    found = estimate_abilities(correct, curves)
    expected = [slow_posterior(row, curves) for row in correct[:60]]
    np.testing.assert_allclose(np.c_[found.theta, found.se, found.log_likelihood][:60], expected, atol=2e-5)


def test_row_order_and_block_size_change_nothing(test, monkeypatch):
    curves, correct, rng = test
    theta, order = estimate_abilities(correct, curves).theta, rng.permutation(500)
    monkeypatch.setattr(posterior, "BLOCK_ROWS", 37)
    np.testing.assert_allclose(estimate_abilities(correct[order], curves).theta, theta[order], atol=1e-5)


def test_the_most_extreme_real_parameters_give_finite_scores():
    curves = ItemCurves.from_rows([(8.8, 61, 0.0), (8.8, -2.6, 0.0), (0.02, 3, 0.5)])
    found = estimate_abilities(np.array([[1, 0, 1], [0, 1, 0]], np.int8), curves)
    assert np.isfinite([found.theta, found.se]).all()


def test_person_fit_marks_a_student_who_gets_only_the_hard_items(test):
    curves, correct, _ = test
    correct[0] = curves.b > np.median(curves.b)
    fit = estimate_abilities(correct, curves).person_fit
    assert fit[0] < -4
    assert (fit[1:] < -2).mean() < 0.04


def test_scores_agree_within_a_tenth_and_never_with_a_missing_one():
    assert ENEM_SCALES["MT"].score(np.array([1.0])) == [629.7]
    found = agrees(np.array([512.3, 512.4, 500.0]), np.array([512.2, 512.2, np.nan]))
    assert found.tolist() == [True, False, False]


def test_only_the_true_colour_explains_a_sheet(test):
    curves, correct, rng = test
    key, order = rng.integers(5, size=45), rng.permutation(45)
    chosen = np.where(correct == 1, key, (key + rng.integers(1, 5, correct.shape)) % 5).astype(np.int8)
    rules = Rule(curves, key), Rule(curves[order], key[order])
    evidence = np.stack([sheet_evidence(chosen, rule) for rule in rules])
    assert not stray_sheets(evidence).any()
    assert stray_sheets(evidence[::-1])[correct.sum(axis=1) >= 28].all()
    assert (rival_of_class(evidence[:, :30]), rival_of_class(evidence[::-1, :30])) == (0, 1)
    for guesses in rng.integers(5, size=(30, 30, 45), dtype=np.int8):
        assert rival_of_class(np.stack([sheet_evidence(guesses, rule) for rule in rules])) == 0
