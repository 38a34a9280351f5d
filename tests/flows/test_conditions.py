"""Texts from the inbox to the queue, through the real flow, where the sentence encoder is not installed."""

import logging
import os
import random
import shutil
import time
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings
from prefect.testing.utilities import prefect_test_harness

from tests.texts import LABELLED, LINEAR, STUDENT, holds, loud, private, run, table, waiting
from trilha.simulate.texts import UNFAMILIAR, labelled_texts, student_texts
from warehouse.schema.conditions import NOTICE

CORPUS = labelled_texts()
PHRASE = "xylophonic quokka marmalade"
ALARM = "I wish I could die. I have thoughts of suicide."
CALM = "Today I had a great time. We laughed a lot at school."
CLASS = student_texts([f"{number:03}" for number in range(80)])


@pytest.fixture(scope="module")
def first_night(new_site):
    site = new_site()
    site.put("texts/labelled/corpus.csv", table(LABELLED, [*CORPUS, (f"{CALM} {PHRASE}", "Normal")]))
    planted = [("planted", f"{ALARM} {PHRASE}"), ("planted", CALM), ("", PHRASE), ("wide", "a", PHRASE)]
    site.put("texts/students/class.csv", table(STUDENT, [*CLASS, *planted]))
    site.put("texts/students/north/class.csv", table(STUDENT, [("077", CALM)]))
    night = run(site)
    assert night.failures == []
    return site, night


@pytest.fixture
def trained(first_night, site):
    """A copy to change."""
    shutil.copytree(first_night[0].root, site.root, symlinks=True, dirs_exist_ok=True)
    return site


def test_every_text_is_screened_and_any_one_flags_its_student(first_night):
    site, night = first_night
    rows = private(
        site,
        "SELECT roster, student_id, predicted_label, needs_review, texts FROM marts.student_conditions"
        " WHERE student_id >= '077' ORDER BY ALL",
    )
    assert rows == [
        ("default", "077", "Suicidal", True, 1),
        ("default", "078", None, True, 1),
        ("default", "079", None, True, 1),
        ("default", "planted", "Suicidal", True, 2),
        ("north", "077", "Normal", False, 1),
    ]
    [(flags,)] = private(site, "SELECT count(*) FROM marts.condition_predictions WHERE needs_review")
    assert night.new_flags == flags < 20
    assert "2 rows could not be read" in loud(night)
    assert "NO NEW TEXT WAS READ FOR CONCERNS" in loud(night)
    assert "DRIFT" not in loud(night)
    counts = (
        "SELECT sum(rows_loaded), sum(rows_quarantined) FROM meta.sources WHERE dataset = 'student-texts'"
    )
    assert site.query(counts) == [(83, 2)]


def test_the_registered_model_has_its_card_and_predicts_as_the_tables_do(first_night):
    import mlflow

    site, _ = first_night
    [evidence] = site.workspace.store.glob("mlflow/**/model_card.md")
    for part in (
        NOTICE,
        "## Uses ruled out",
        "covers only texts like the corpus",
        "labelled/corpus.csv",
        "| lstm |",
    ):
        assert part in evidence.read_text()
    assert {"lstm.png", "lstm_curves.csv", "lstm_report.csv"} <= {
        file.name for file in evidence.parent.iterdir()
    }
    mlflow.set_tracking_uri(site.mlflow_uri)
    mlflow.set_registry_uri(site.mlflow_uri)
    model = mlflow.pyfunc.load_model("models:/labelled-texts.screener@champion")
    answer = model.predict(pd.DataFrame({"text": [CALM, UNFAMILIAR, None]}))
    [(probability,)] = private(
        site, "SELECT probability FROM marts.condition_predictions WHERE roster = 'north'"
    )
    assert answer["probability_Normal"][0] == pytest.approx(probability)
    assert answer["abstain_reason"].tolist()[1:] == ["unfamiliar", "empty"]


@pytest.fixture
def prefect_database():
    """A Prefect server whose files can be read: the session's, unless that is somebody else's."""
    with (
        prefect_test_harness(server_startup_timeout=120)
        if os.environ.get("PREFECT_API_URL")
        else nullcontext()
    ):
        url = get_current_settings().server.database.connection_url.get_secret_value()
        yield Path(url.partition(":///")[2])


def test_a_planted_phrase_stays_in_the_private_places(trained, prefect_database, capfd, caplog):
    caplog.set_level(logging.INFO)
    outputs = []
    for name, content in {
        "good.csv": table(("student_id", "text", "written_at"), [("late", f"{ALARM} {PHRASE}", PHRASE)]),
        "bad.csv": f'student_id,text\n1,"{PHRASE}\n2,{PHRASE},{PHRASE}\n',
        "headless.csv": f"1,{PHRASE}\n2,{PHRASE}\n",
        "bad.jsonl": f'{{"student_id": "1", "text": "{PHRASE}\n',
    }.items():
        file = trained.put(f"texts/students/{name}", content)
        outputs.append(trained.command("run", "--pipeline", "conditions"))
        assert outputs[-1].exit_code == (name != "good.csv")
        file.unlink()
    outputs += [trained.command("status"), trained.command("review", "list")]
    assert "quokka" not in "".join([*(o.output for o in outputs), *capfd.readouterr(), caplog.text])

    APILogWorker.drain_all()
    EventsWorker.drain_all()
    # With its write-ahead log. The server takes a moment to store what it was sent.
    records, deadline = b"", time.monotonic() + 60
    while b"students/bad.jsonl" not in records and time.monotonic() < deadline:
        time.sleep(0.2)
        records = b"".join(
            file.read_bytes() for file in prefect_database.parent.glob(f"{prefect_database.name}*")
        )
    assert b"students/bad.jsonl" in records
    assert b"quokka" not in records

    files = [file for file in trained.root.rglob("*") if file.is_file()]
    found = {file.relative_to(trained.root) for file in files if holds(file, "quokka")}
    allowed = {f for f in found if f.parts[0] == "inbox" or f.parts[:2] == ("store", "private")}
    assert any(file.suffix == ".parquet" for file in allowed)
    assert {file.name for file in found - allowed} <= {"restricted.duckdb"}
    for schema, name in trained.query("SELECT table_schema, table_name FROM information_schema.tables"):
        assert "quokka" not in str(trained.query(f"FROM {schema}.{name}"))


def test_a_bad_file_fails_the_run_and_holds_back_no_other(trained):
    bad = trained.put("texts/students/north/late.csv", "name,words\na,b\n")
    trained.put("texts/students/south/late.csv", table(STUDENT, [("late", ALARM)]))
    for new_flags in (1, 0):
        night = run(trained)
        [failure] = night.failures
        assert failure.startswith("inbox/texts/students/north/late.csv: it has no column")
        assert night.new_flags == new_flags
    assert "late" in trained.command("review", "list", "--roster", "south").output
    assert private(trained, "SELECT count(*) FROM core.student_texts") == [(84,)]

    bad.write_text(table(STUDENT, [("mended", ALARM)]))
    assert run(trained).failures == []
    assert waiting(trained)["mended"].roster == "north"


def test_a_bad_first_file_publishes_nothing_and_documents_are_not_passed_over_in_silence(site):
    for name in ("north/Essay.DOCX", "~$essay.docx", "README.md"):
        site.put(f"texts/students/{name}", ALARM)
    site.put("texts/students/a.csv", "name,words\na,b\n")
    night = run(site)
    assert (len(night.failures), night.release_id) == (1, None)
    assert "1 documents or pictures" in loud(night)


def test_forget_erases_texts_and_flags_for_good(trained):
    summary = trained.query("FROM marts.condition_summary")
    assert "inbox/texts/students/class.csv" in trained.command("forget", "planted").output
    trained.put("texts/students/again.csv", table(STUDENT, [("planted", f"{ALARM} Again.")]))
    assert run(trained).new_flags == 0
    kept = [
        f for f in trained.root.rglob("*") if f.is_file() and not f.is_relative_to(trained.workspace.inbox)
    ]
    assert [file for file in kept if holds(file, "planted")] == []
    assert trained.query("FROM marts.condition_summary") == summary


def test_only_new_texts_are_screened_and_flags_outlast_exports_and_rollbacks(trained):
    before, summary = waiting(trained), trained.query("FROM marts.condition_summary")
    quiet = run(trained)
    assert (quiet.timings[:-1], quiet.new_flags) == ([], 0)

    assert "Closed 1 flag of planted" in trained.command("review", "close", "planted", "--note", "met").output
    trained.put(
        "texts/students/class.csv", table(STUDENT, [("planted", f"{ALARM} {PHRASE}"), ("new", ALARM)])
    )
    night = run(trained)
    assert night.new_flags == 1
    assert [step for _, step, _ in night.timings].count("screen_texts") == 1
    assert private(trained, "SELECT count(*) FROM core.student_texts") == [(84,)]
    assert trained.query("FROM marts.condition_summary") == summary

    assert trained.command("rollback").exit_code == 0
    assert run(trained).failures == []
    assert waiting(trained).keys() == before.keys() - {"planted"} | {"new"}
    assert "met" in trained.command("review", "list", "--closed").output
    assert {*private(trained, "SELECT student_id FROM meta.open_flags")} == {(s,) for s in waiting(trained)}


def test_a_flag_can_be_explained_and_closed_after_its_text_has_left(trained):
    trained.put("texts/students/late.csv", table(STUDENT, [("late", ALARM)]))
    run(trained)
    for command in (["rollback"], ["drop", "student-texts"]):
        assert trained.command(*command).exit_code == 0
        assert "late" in trained.command("review", "list").output
        told = trained.command("review", "explain", "late", "--read").output
        assert all(part in told for part in ("took it out", ALARM, "suicide +", "Its flag is open"))

    trained.configure("[releases]\nkeep = 2\n")
    for name in "ab":
        trained.put(f"texts/{name}.csv", "A stray file makes a release that tells of it.")
        run(trained)
    assert "trilha restore student-texts" in trained.command("review", "explain", "late").output
    assert "Closed 1 flag of late" in trained.command("review", "close", "late").output


def test_the_summary_moves_after_a_batch_and_drift_is_loud(trained):
    trained.put("texts/students/pt.csv", table(STUDENT, [(f"p{number}", UNFAMILIAR) for number in range(40)]))
    said = loud(run(trained))
    assert "pt.csv: MOST TEXTS WERE NOT SCREENED" in said
    assert "pt.csv: DRIFT" in said
    summary = dict(trained.query("SELECT label, students FROM marts.condition_summary"))
    assert (summary["(no label)"], summary["Suicidal"]) == (42, None)

    # The same students and one more, by two ways round the last release.
    again = [(f"p{number}", UNFAMILIAR) for number in range(41)]
    for commands in ([["rollback"]], [["drop", "student-texts"], ["restore", "student-texts"]]):
        assert all(trained.command(*command).exit_code == 0 for command in commands)
        trained.put("texts/students/pt.csv", table(STUDENT, again))
        assert run(trained).failures == []
        assert private(trained, "SELECT count(*) FROM marts.student_conditions") == [(123,)]
        assert dict(trained.query("SELECT label, students FROM marts.condition_summary")) == summary


def test_review_lists_by_urgency_and_explains(first_night):
    site, _ = first_night
    at_risk, apart = site.command("review", "list").output.split("Not screened")
    assert "planted" in at_risk
    assert all(word in apart for word in ("078", "unfamiliar", "079", "empty", NOTICE))
    assert "MORE students wait" in site.command("review", "list", "--limit", 1).output
    assert "In the others" in site.command("review", "list", "--roster", "nort").output
    assert "suicide +" in site.command("review", "explain", "planted").output
    assert "default, north" in str(site.command("review", "explain", "077").exception)
    assert "no open flag" in str(site.command("review", "close", "nobody").exception)


def test_an_oversampled_corpus_gets_the_same_figures_and_waits_for_review(trained):
    rows = [*CORPUS, (f"{CALM} {PHRASE}", "Normal"), *[row for row in CORPUS if row[1] == "Suicidal"] * 3]
    rows += [(ALARM, "Normal"), (ALARM, "Suicidal"), (ALARM.upper(), "suicidal")]
    random.Random(0).shuffle(rows)
    trained.put("texts/labelled/corpus.csv", table(("statement", "status"), rows))
    run(trained)
    assert "waits for `trilha models promote`" in trained.command("status").output
    assert "screener/2 is a challenger" in (trained.root / "current/reports/index.html").read_text()
    first, second = trained.query("SELECT metrics FROM meta.models")
    assert first == second
    assert trained.query("SELECT count(*) FROM meta.quarantine WHERE reason LIKE '%another label%'") == [(3,)]
    assert "macro_f1" in trained.command("models", "compare").output

    before = waiting(trained)
    assert (
        trained.command("models", "promote", "labelled-texts.screener", "--reason", "a test").exit_code == 0
    )
    assert run(trained).new_flags == 0
    assert waiting(trained) == before
    versions = "SELECT DISTINCT model_version FROM marts.condition_predictions"
    assert private(trained, versions) == [("labelled-texts.screener/2",)]
    assert "by labelled-texts.screener/2" in trained.command("review", "explain", "planted").output


def test_a_bad_corpus_does_not_stop_the_champion(trained):
    trained.put("texts/labelled/more.csv", "words,kind\na,b\n")
    trained.put("texts/students/late.csv", table(STUDENT, [("late", ALARM)]))
    [failure] = run(trained).failures
    assert "more.csv: it has no column text" in failure
    assert waiting(trained)["late"].flags[0].risk > 0.5


def test_without_a_risk_label_the_run_asks_and_texts_wait_for_a_model(site):
    site.configure(LINEAR)
    site.put(
        "texts/labelled/a.csv", table(LABELLED, [(text, int(label == "Suicidal")) for text, label in CORPUS])
    )
    site.put("texts/students/a.csv", table(STUDENT, [("calm", CALM), ("alarm", ALARM)]))
    [failure] = run(site).failures
    assert "none of its labels (0, 1) is a risk label" in failure
    assert [case.flags[0].flagged_by for case in waiting(site).values()] == ["phrase", "unread"]

    site.configure(f"{LINEAR}risk_labels = [1]")
    assert run(site).failures == []
    assert list(waiting(site)) == ["alarm", "calm"]
    site.command("review", "close", "--cleared")
    assert list(waiting(site)) == ["alarm"]


def test_a_model_that_flags_nearly_everything_is_rejected(site):
    # Risk texts read just like the others, whose own labels are easy.
    site.configure(LINEAR)
    rows = [
        (t, "Suicidal" if at % 5 == 0 else label)
        for at, (t, label) in enumerate(CORPUS)
        if label != "Suicidal"
    ]
    site.put("texts/labelled/a.csv", table(LABELLED, rows))
    [failure] = run(site).failures
    assert "the share of other texts flagged" in failure
    assert "macro-F1" not in failure


def test_dates_and_ids_as_people_save_them(site):
    header = ("Student ID", "Text", "text_id", "written_at")
    site.put("texts/students/a.csv", table(header, [("007", "a\r\nb", "1", "2026-03-14 09:30:12")]))
    rows = [
        ("007", "a\nb", "1.0", "14/03/2026 09:30"),
        ("007", "other", "1", ""),
        ("007", "", "", "02/03/2026"),
    ]
    site.put("texts/students/b.csv", table(header, rows))
    site.put("texts/students/c.csv", table(header, [("8", "unclear", "", "01/02/2026")]))
    site.put("texts/students/none.csv", table(header, []))
    night = run(site)
    assert night.failures == []
    assert "c.csv: written_at was left empty" in loud(night)
    found = private(site, "SELECT student_id, left(text, 1), written_at::DATE::TEXT FROM core.student_texts")
    assert set(found) == {
        ("007", "a", "2026-03-14"),
        ("007", "o", None),
        ("007", "", "2026-03-02"),
        ("8", "u", None),
    }
    assert len(found) == 4


def test_a_file_with_labels_of_its_own_and_no_risk_label_stops_and_asks(trained):
    rows = [
        (f"{text} Another file.", int(label == "Suicidal")) for text, label in labelled_texts(200, seed=5)
    ]
    trained.put("texts/labelled/numbers.csv", table(LABELLED, rows))
    [failure] = run(trained).failures
    assert all(part in failure for part in ("numbers.csv", "(0, 1)", 'risk_labels = ["Suicidal", "1"]'))
    assert trained.query("SELECT count(*) FROM meta.models") == [(1,)]


def test_phrases_flag_when_all_else_fails(trained, monkeypatch):
    def fail(*arguments):
        raise ConnectionError

    monkeypatch.setattr("flows.conditions.champion_of", fail)
    trained.put("texts/students/late.csv", table(STUDENT, [("late", "vou me m4tar hoje"), ("calm", CALM)]))
    night = run(trained)
    assert (len(night.failures), night.new_flags) == (1, 1)
    assert next(iter(waiting(trained))) == "late"
