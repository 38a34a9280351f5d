import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

from models.conditions import drift, metrics
from models.conditions.calibration import fit_pool, recall_threshold, texts_needed
from models.conditions.screener import Screening
from models.estimates import share_estimate


@pytest.mark.parametrize("texts", [59, 200, 1000])
def test_the_threshold_keeps_its_promise_and_no_more(texts):
    scores = np.sort(np.random.default_rng(0).random((1500, texts)))
    # Of uniform scores, a threshold t has a true recall of 1 - t.
    thresholds = np.array([recall_threshold(row, 0.95) for row in scores])
    assert (thresholds <= 0.05).mean() >= 0.94
    one_higher = scores[np.arange(len(scores)), (scores <= thresholds[:, None]).sum(1)]
    assert (one_higher <= 0.05).mean() < 0.955


def test_too_few_texts_promise_nothing():
    assert texts_needed(0.95) == 59
    assert recall_threshold(np.linspace(0.5, 1, 58), 0.95) == 0
    assert recall_threshold(np.linspace(0.5, 1, 59), 0.95) == 0.5


def test_pooling_cools_an_overconfident_member_and_ignores_noise():
    random = np.random.default_rng(0)
    true, noise = random.normal(0, 1.5, (2, 5000, 4))
    labels = (true + random.gumbel(size=true.shape)).argmax(1)
    weights, bias = fit_pool(np.array([4 * true, noise]), labels)
    assert weights == pytest.approx([0.25, 0], abs=0.03)
    assert bias == pytest.approx(0, abs=0.1)


def test_figures_match_their_definitions():
    random = np.random.default_rng(1)
    logits = random.normal(0, 2, (600, 3))
    truth, chances = (logits / 2 + random.gumbel(size=logits.shape)).argmax(1), softmax(logits, axis=1)
    flagged = chances[:, 2] > 0.1
    screening = Screening(chances, chances[:, 2], flagged, np.full(600, ""), *np.ones((4, 600)))
    found = metrics.overall(screening, truth, np.arange(600), np.array([False, False, True]))

    top, is_right = chances.max(1), chances.argmax(1) == truth
    bins = [(low / 10 <= top) & (top < (low + 1) / 10) for low in range(10)]
    error = sum(b.mean() * abs(top[b].mean() - is_right[b].mean()) for b in bins if b.any())
    assert found["calibration_error"][0] == pytest.approx(error)
    assert found["macro_f1"][0] == pytest.approx(f1_score(truth, chances.argmax(1), average="macro"))
    assert found["risk_recall"][0] == flagged[truth == 2].mean()
    assert all(low <= value <= high for value, low, high in found.values())
    by_label = [metrics.of_label(screening, truth, label)["f1"][0] for label in range(3)]
    assert by_label == pytest.approx(f1_score(truth, chances.argmax(1), average=None))


def test_a_perfect_share_still_has_an_interval():
    assert share_estimate(np.ones(20, bool)) == pytest.approx((1, 0.025 ** (1 / 20), 1))


def test_drift_is_a_large_shift_beyond_chance():
    random = np.random.default_rng(0)
    reference = drift.profile(random.poisson(20, 1000))

    def drifted(mean, texts, rise_only=False):
        return drift.has_drifted(random.poisson(mean, texts), reference, 1000, rise_only)

    assert [drifted(20, 40), drifted(20.5, 100_000), drifted(40, 5), drifted(10, 200, True)] == [False] * 4
    assert [drifted(25, 200), drifted(10, 200), drifted(25, 200, True)] == [True] * 3
