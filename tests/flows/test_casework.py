"""What follows a review: outcomes, follow-up, repeats, retention and erasure. Only phrases flag here."""

from tests.texts import STUDENT, loud, places_of, private, run, table, waiting
from warehouse.store.casework import close_flags
from warehouse.store.queue import live_queue, raise_flags

ALARM = "quero morrer"
DATED = (*STUDENT, "written_at")


def review(site, *arguments):
    return site.command("review", *arguments)


def test_closing_takes_only_what_was_seen_and_a_confirmed_student_is_followed(site):
    rows = [("ana", "a", "bom dia"), ("ana", "b", ALARM), ("bia", "c", ALARM)]
    site.put("texts/students/a.csv", table(("student_id", "text_id", "text"), rows))
    run(site)
    assert "has 2 open flags" in str(review(site, "close", "ana").exception)
    review(site, "explain", "ana")
    site.put("texts/students/b.csv", table(STUDENT, [("ana", "I want to kill myself")]))
    run(site)
    assert "1 stay open" in review(site, "close", "ana", "--all", "--outcome", "confirmed").output
    assert [flag.passage for flag in waiting(site)["ana"].flags] == ["I want to kill myself"]

    review(site, "explain", "bia")
    review(site, "close", "bia", "--text", "c", "--outcome", "false-alarm", "--note", "a joke")
    review(site, "raise", "caio", "--roster", "default", "--concern", "abuse", "--imminent")
    assert "Choose among: default" in str(
        review(site, "raise", "x", "--roster=Default", "--concern=abuse").exception
    )
    site.command("counsellors", "add", "eva", "--roster", "north")
    site.put("texts/students/c.csv", table(STUDENT, [("ANA", "tudo bem"), ("bia", "tudo bem")]))
    assert "NO COUNSELLOR CAN SEE" in loud(run(site))
    reasons = {name: case.flags[-1].flagged_by for name, case in waiting(site).items()}
    assert list(reasons.items()) == [
        ("caio", "counsellor"),
        ("ana", "phrase"),
        ("ANA", "follow-up"),
        ("bia", "unread"),
    ]
    assert private(site, "SELECT outcome, note FROM marts.reviews WHERE student_id = 'bia'") == [
        ("false-alarm", "a joke")
    ]
    summary = "SELECT reviews, share_confirmed FROM marts.review_summary WHERE concern = 'suicide'"
    assert private(site, summary) == [(2, 0.5)]

    review(site, "reopen", "bia")
    assert waiting(site)["bia"].flags[0].concern == "suicide"
    assert places_of(site, "a joke")
    assert site.command("forget", "bia").exit_code == 0
    assert places_of(site, "a joke") == set()
    assert site.command("forget", "caio").exit_code == 0
    assert list(waiting(site)) == ["ana", "ANA"]


def test_the_same_words_again_are_a_new_text_and_a_cumulative_export_adds_nothing(site):
    for copies, name, new_flags in ((1, "a", 1), (2, "a", 1), (2, "b", 0)):
        site.put(
            f"texts/students/{name}.csv", table(STUDENT, [("ana", ALARM)] * copies) + "\n" * (name == "b")
        )
        assert run(site).new_flags == new_flags
        review(site, "close", "ana")
    assert private(site, "SELECT count(DISTINCT text_id) FROM core.student_texts") == [(2,)]


def test_a_flag_that_was_not_shown_or_shares_an_id_is_not_closed_with_another(site):
    ledger = site.workspace.private_ledger
    site.workspace.private.mkdir(parents=True)
    site.workspace.ledger.append("run_started", run_id="none")

    def flag(key):
        ids = {"roster": "default", "student_id": "ana", "text_id": "t1", "text_key": key}
        raise_flags(ledger, [ids | {"priority": 2, "concern": "abuse", "flagged_by": "phrase"}])

    flag("k1")
    review(site, "explain", "ana")
    close_flags(ledger, live_queue(ledger).flags(), "a colleague", None, "confirmed")
    flag("k2")
    assert "Closed 0 flags" in review(site, "close", "ana").output
    flag("k3")
    assert "--text: k2, k3" in str(review(site, "close", "ana", "--text", "t1").exception)
    review(site, "close", "ana", "--text", "k3")
    assert [flag.text_key for flag in live_queue(ledger).flags()] == ["k2"]


def test_a_row_that_settles_or_unsettles_the_dates_makes_no_other_row_new(site):
    rows = [("ana", ALARM, "03/12/2026 10:30"), ("bia", ALARM, "2020-01-31 08:00")]
    for more in ([], [("caio", ALARM, "14/12/2026")], [("dora", ALARM, "12/15/2026")]):
        rows += more
        site.put("texts/students/a.csv", table(DATED, rows))
        assert run(site).new_flags == (len(more) or 2)
    assert private(site, "SELECT student_id FROM core.student_texts WHERE written_at IS NULL") == [("ana",)]


def test_old_texts_and_reviews_are_erased_for_good_but_no_open_flag(site):
    rows = [
        ("closed", f"{ALARM} quokka", "2020-01-31"),
        ("open", f"{ALARM} wombat", "2020-01-31"),
        ("new", "numbat", ""),
    ]
    site.put("texts/students/a.csv", table(DATED, rows))
    run(site)
    review(site, "close", "closed", "--note", "platypus")
    site.configure("[review]\nkeep_days = 30\n")
    assert run(site).failures == []
    texts = "SELECT student_id FROM core.student_texts ORDER BY 1"
    assert private(site, texts) == [("new",), ("open",)]
    assert private(site, "SELECT note FROM marts.reviews") == [("platypus",)]

    site.configure("[review]\nkeep_days = 0\n")
    review(site, "close", "new")
    site.put("texts/students/a.csv", table(DATED, [*rows, ("late", ALARM, "2020-02-29")]))
    night = run(site)
    assert (night.failures, night.new_flags) == ([], 1)
    site.configure("")
    site.put("texts/students/again.csv", table(DATED, [*rows[::-1], ("unclear", "", "01/02/2026")]))
    night = run(site)
    assert night.new_flags == 1
    assert any("of its rows are kept out" in finding.text for finding in night.findings)
    assert private(site, texts) == [("late",), ("open",), ("unclear",)]
    assert [places_of(site, word) for word in ("quokka", "platypus", "numbat")] == [set()] * 3
    assert len(live_queue(site.workspace.private_ledger).flags()) == 3
