"""What holds for every kind of model."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from models.conditions import linear_fitting, training
from models.conditions.explanation import driving_words
from models.conditions.features import text_frequency
from models.conditions.genre_fitting import fit_genre
from models.conditions.screener import Screener
from trilha.simulate.texts import UNFAMILIAR, invent_text, labelled_texts

UNSEEN, UNSEEN_LABELS = map(list, zip(*labelled_texts(200, seed=1), strict=True))


@pytest.fixture(scope="module")
def examples():
    texts, labels = zip(*labelled_texts(900), strict=True)
    names, positions = np.unique(labels, return_inverse=True)
    return training.Examples(
        list(texts), positions, names.tolist(), np.arange(900), np.arange(900) < 400, [["a"]] * 900
    )


@pytest.fixture(scope="module")
def frequency(examples):
    return text_frequency(examples.texts)


@pytest.fixture(scope="module")
def linear(examples, frequency):
    return training.train_linear(examples, frequency, 0)


@pytest.fixture(scope="module")
def lstm(examples):
    return training.train_lstm(examples, ["simulated"], 0)


@pytest.fixture(scope="module")
def encoder(examples, encoder_folder):
    from models.conditions.encoder import Encoder

    return training.train_encoder(examples, Encoder(encoder_folder, 5), 5, 3e-3, 0)


@pytest.fixture(scope="module")
def contender(request, examples, frequency):
    def make(kind, recall=0.95):
        members = {name: request.getfixturevalue(name) for name in kind.split("+")}
        return training.make_candidate(members, examples, frequency, ["Suicidal"], recall)

    return make


@pytest.fixture(scope="module", params=["linear", "lstm", "linear+encoder"])
def screener(request, contender):
    return contender(request.param).screener


def test_the_same_answer_for_any_order_and_batch(screener):
    together = screener.screen(UNSEEN[:30]).probabilities
    assert together.sum(1) == pytest.approx(1)
    assert screener.screen(UNSEEN[:30][::-1]).probabilities[::-1] == pytest.approx(together, abs=1e-5)
    assert screener.screen(UNSEEN[7:8]).probabilities[0] == pytest.approx(together[7], abs=1e-5)
    assert len(screener.screen([]).risk) == 0


def test_it_is_the_same_after_saving(screener, tmp_path):
    screener.save(tmp_path)
    for before, after in zip(screener.screen(UNSEEN), Screener.load(tmp_path).screen(UNSEEN), strict=True):
        assert np.array_equal(before, after)


def test_risk_texts_are_flagged(screener):
    assert screener.screen(UNSEEN).needs_review[np.array(UNSEEN_LABELS) == "Suicidal"].mean() >= 0.9


def test_what_it_cannot_read_goes_to_review(screener):
    found = screener.screen(["", " ?! ", UNFAMILIAR, "morrer", "Мне очень плохо", UNSEEN[0]])
    assert found.abstain_reason.tolist() == ["empty", "empty", "unfamiliar", "unfamiliar", "unfamiliar", ""]
    assert found.needs_review[:5].all()


@pytest.mark.parametrize("kind", ["linear", "lstm", "encoder"])
def test_the_end_of_a_long_text_is_read(kind, request):
    start = "the coach found the map at school " * 100
    a, b = request.getfixturevalue(kind).model.logits([f"{start} fun fun", f"{start} suicide die"])
    assert np.abs(a - b).max() > 1e-5


def test_one_alarming_passage_is_not_diluted(contender):
    chance, screener = random.Random(0), contender("linear").screener
    calm = " ".join(f"{invent_text('Stress', chance)}" for _ in range(60))
    alarm = "I wish I could die. I think about ending my life. I have thoughts of suicide. " * 12
    found = screener.screen([calm, f"{calm} {alarm}"])
    assert found.needs_review.tolist() == [False, True]
    assert found.risk[1] > found.probabilities[1, screener.is_risk].sum()


def test_a_text_whose_likeliest_label_is_a_risk_is_always_flagged(contender):
    screener = replace(contender("linear").screener, threshold=2.0)
    found = screener.screen(UNSEEN)
    assert np.array_equal(found.needs_review, screener.is_risk[found.probabilities.argmax(1)])
    assert contender("linear", 0.5).screener.threshold == 0.5


def test_beside_the_concern_model_it_answers_only_for_writing_like_its_corpus(contender, examples):
    genre = fit_genre(examples.texts, examples.labels, examples.folds(0))
    screener = replace(contender("linear").screener, genre=genre)
    essay = "The sun heats the water, and it rises from the river to the clouds. In the end plants die."
    alarm = invent_text("Suicidal", random.Random(1))
    found = screener.screen([alarm, alarm, essay, UNFAMILIAR, UNFAMILIAR])
    beside = found.beside(is_read=np.array([1, 1, 1, 1, 0], bool), is_calm=np.array([0, 1, 0, 0, 0], bool))
    assert found.needs_review[[0, 1, 3, 4]].all()
    assert beside.needs_review.tolist() == [True, False, False, False, True]
    assert beside.abstain_reason.tolist() == ["", *["other_writing"] * 2, *["unfamiliar"] * 2]


def test_the_encoder_learns(contender):
    assert contender("encoder").macro_f1 > 0.6


def test_a_model_that_cannot_promise_the_recall_is_not_chosen(contender):
    both, alone = contender("linear+encoder", 0.97), contender("linear", 0.97)
    assert both.threshold_texts < 99 < alone.threshold_texts
    flattered = training.Candidate(both.screener, 0, 1, both.threshold_texts)
    assert training.choose([flattered, alone], 0.97) is alone
    assert training.choose([flattered, alone], 0.9) is flattered


def test_the_lstm_has_the_papers_shape(lstm):
    shapes = {name: tuple(weight.shape) for name, weight in lstm.model.named_parameters()}
    assert (shapes["lstm.weight_ih_l0"], shapes["lstm.weight_hh_l0"]) == ((256, 128), (256, 64))
    assert len(lstm.curves) == 5
    assert lstm.curves[-1]["loss"] < lstm.curves[0]["loss"]
    assert np.array_equal(*lstm.model.logits(["simulated I cry", "I cry"]))


def test_the_word_that_matters_leads_the_explanation(contender):
    text = "My aunt found the map. I have thoughts of Suicide."
    effects = driving_words(contender("linear").screener, text, ["Suicidal"])
    assert {word for word, _ in effects[:3]} >= {"suicide", "thoughts"}


def test_folds_fitted_together_match_scikit_learn_one_by_one():
    random = np.random.default_rng(0)
    has, labels, folds = random.random((150, 30)) < 0.2, np.arange(150) % 3, np.arange(150) % 5
    has[:, :3] |= np.eye(3, dtype=bool)[labels] & (random.random((150, 1)) < 0.7)
    rows, values = random.uniform(0.3, 0.6, 150), random.uniform(0.5, 1, 30)
    _, _, held_out = linear_fitting._fit_folds(
        sparse.csr_array(has, dtype="f4"), rows, values, labels, folds, False
    )
    inputs = has * rows[:, None] * values
    for fold in range(5):
        # A large constant feature leaves the intercept all but unpenalised, as ours is.
        peer = LinearSVC(C=linear_fitting.COST, intercept_scaling=100, dual=False, tol=1e-8)
        peer.fit(inputs[folds != fold], labels[folds != fold])
        assert held_out[folds == fold] == pytest.approx(
            peer.decision_function(inputs[folds == fold]), abs=0.01
        )
