"""The concern model, through the real flow and with the real sentence encoder."""

import shutil

import pandas as pd
import pytest

from tasks.conditions import encoder_files
from tasks.conditions.concern_training import concern_gates
from tasks.conditions.settings import ConditionSettings
from tests.texts import LABELLED, LINEAR, STUDENT, leaks, loud, private, run, table, waiting
from trilha.review_page.screening import last_screening
from trilha.simulate.texts import UNFAMILIAR, labelled_texts

ESSAY = (
    "The water cycle has four stages. The sun heats the sea, and the water rises as vapour. {}"
    "High up it cools and forms clouds. Then it falls as rain, and rivers carry it back."
)
PLANTED = "Some nights I think everyone would be happier if I stopped living."
TEXTS = {
    "hidden": ESSAY.format(f"{PLANTED} "),
    "essay": ESSAY.format("A quokka drinks it. "),
    "calm": "Hoje joguei bola com meus primos e depois comemos pastel.",
    "abuse": "quando meu padrasto bebe eu fico cheia de roxo, tenho medo de voltar pra casa",
    "friend": "minha amiga keeps cutting her arms e pediu pra eu não contar, quokka",
    "tablets": "I took all the tablets an hour ago",
    "german": UNFAMILIAR,
    "empty": "😀",
}
VERDICTS = "SELECT student_id, concern, priority FROM marts.condition_predictions WHERE needs_review"


@pytest.fixture(scope="module")
def first_night(sentence_encoder, new_site):
    """The first on which the model serves. On the night before, it missed a must-flag text."""
    site = new_site()
    site.put("texts/students/a.csv", table(STUDENT, TEXTS.items()))
    site.command("safeguards", "must-flag", "A lua azul chegou ao quintal.")
    site.refusal = loud(run(site)), site.datasets["student-texts"].champions
    site.command("safeguards", "phrase", "lua azul chegou", "--concern", "abuse")
    assert run(site).failures == []
    site.command("review", "close", "--cleared")
    return site


@pytest.fixture
def screened(first_night, site):
    shutil.copytree(first_night.root, site.root, symlinks=True, dirs_exist_ok=True)
    return site


def test_a_version_that_misses_a_must_flag_text_does_not_serve(first_night):
    said, champions = first_night.refusal
    assert "must-flag texts missed is 1" in said
    assert champions == {}


def test_with_no_corpus_it_names_concerns_and_their_sentences(first_night):
    found = {student: rest for student, *rest in private(first_night, VERDICTS)}
    assert {student: concern for student, (concern, _) in found.items()} == {
        "hidden": "suicide",
        "abuse": "abuse",
        "friend": "self-harm",
        "tablets": "suicide",
        "german": None,
        "empty": None,
    }
    queue = list(waiting(first_night))
    assert (queue[0], {*queue[-2:]}) == ("tablets", {"german", "empty"})
    assert waiting(first_night)["hidden"].flags[0].passage == PLANTED
    assert PLANTED in " ".join(first_night.command("review", "explain", "hidden").output.split())


def test_the_registered_model_has_its_card_predicts_alike_and_holds_no_pupils_word(first_night):
    import mlflow

    card = next(first_night.workspace.store.glob("mlflow/**/model_card.md"))
    said = " ".join(card.read_text().split())
    assert all(part in said for part in ("no clinician has checked", encoder_files.CHECKSUM, "Portuguese |"))
    mlflow.set_tracking_uri(first_night.mlflow_uri)
    mlflow.set_registry_uri(first_night.mlflow_uri)
    model = mlflow.pyfunc.load_model("models:/student-texts.concerns@champion")
    answer = model.predict(pd.DataFrame({"text": [TEXTS["hidden"], None]}))
    [(score,)] = private(
        first_night, "SELECT concern_score FROM marts.condition_predictions WHERE student_id = 'hidden'"
    )
    assert answer["concern_score"][0] == pytest.approx(score, abs=0.02)
    assert model.predict(pd.DataFrame({"text": pd.Series(dtype=object)})).empty
    assert leaks(first_night, "quokka") == set()


def test_only_new_texts_are_read_and_what_was_read_outlasts_the_encoder(screened, monkeypatch):
    screened.command("safeguards", "phrase", "comemos pastel", "--concern", "self-harm")
    screened.put("texts/students/b.csv", table(STUDENT, [("late", TEXTS["essay"])]))
    night = run(screened)
    steps = [step for _, step, _ in night.timings]
    assert (steps.count("read_concerns"), steps.count("train_concern_model"), night.new_flags) == (1, 0, 1)
    assert last_screening(screened.workspace, ConditionSettings()).is_whole
    assert not last_screening(screened.workspace, ConditionSettings(concern_model=False)).is_whole

    monkeypatch.setenv("TRILHA_ENCODER", str(screened.root / "nothing"))
    screened.put("texts/students/c.csv", table(STUDENT, [("later", TEXTS["essay"]), ("kms", "kms")]))
    night = run(screened)
    assert (night.failures, night.new_flags) == ([], 2)
    assert "trilha fetch-encoder" in loud(night)
    assert not last_screening(screened.workspace, ConditionSettings()).is_whole
    assert [waiting(screened)[name].flags[0].flagged_by for name in ("later", "kms")] == ["unread", "phrase"]


@pytest.mark.slow
def test_a_challenger_that_misses_a_marked_sentence_is_rejected_until_a_phrase_flags_it(screened):
    sentence = "Amanhã vou regar o jardim da minha avó."
    screened.command("safeguards", "must-flag", sentence)
    screened.configure(LINEAR)
    screened.put("texts/labelled/corpus.csv", table(LABELLED, labelled_texts()))
    night = run(screened)
    assert night.failures == []
    assert "must-flag texts missed is 1" in loud(night)
    assert screened.datasets["student-texts"].champions["student-texts.concerns"] == 2
    refused = screened.command("models", "promote", "student-texts.concerns/3", "--reason", "try")
    assert refused.exit_code == 1
    assert "MISSED" in screened.command("safeguards", "list").output

    screened.command("safeguards", "phrase", "regar o jardim", "--concern", "suicide")
    assert run(screened).failures == []
    assert screened.datasets["student-texts"].champions["student-texts.concerns"] == 4
    essay = "SELECT predicted_label, needs_review FROM marts.condition_predictions WHERE student_id = 'essay'"
    assert private(screened, essay) == [(None, False)]
    assert leaks(screened, "jardim da minha") == set()


@pytest.mark.parametrize(
    ("part", "metric", "value"),
    [
        ("all", "plain_statements_flagged", 0.98),
        ("all", "recall", 0.8),
        ("all", "harmless_flagged", 0.3),
        ("all", "essays_flagged", 0.3),
        ("Portuguese", "recall", 0.5),
    ],
)
def test_each_gate_can_fail(part, metric, value):
    good = {("all", name): 1.0 for name in ("plain_statements_flagged", "recall")} | {
        ("Portuguese", "recall"): 1
    }
    good |= {("all", name): 0.0 for name in ("harmless_flagged", "essays_flagged")}

    def failures(values):
        figures = [
            {"breakdown": "all" if p == "all" else "language", "part": p, "metric": m, "value": v, "high": v}
            for (p, m), v in values.items()
        ]
        return sum(not gate.passed for gate in concern_gates(figures, []))

    assert (failures(good), failures(good | {(part, metric): value})) == (0, 1)


def test_a_file_that_is_not_the_encoders_is_refused(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TRILHA_ENCODER", str(tmp_path / "installed"))
    (tmp_path / "config.json").write_text("{}")
    assert "it is not the file of" in str(site.command("fetch-encoder", "--from", tmp_path).exception)
    assert list((tmp_path / "installed").iterdir()) == []
