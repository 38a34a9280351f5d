import random

import pytest

from warehouse.schema.conditions import OPEN_FLAGS
from warehouse.store.ledger import Ledger
from warehouse.store.queue import Flag, close_flags, live_queue, raise_flags


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.db")


def text(student, key, risk, roster="default"):
    return {"roster": roster, "student_id": student, "text_id": key, "text_key": key, "risk": risk}


def open_cases(ledger, **options):
    return [case for at_risk in (True, False) for case in live_queue(ledger).cases(at_risk, **options)]


def test_students_are_ordered_by_their_riskiest_text_and_abstentions_come_last(ledger):
    texts = [text("a", "1", None), text("b", "2", 0.2), text("c", "3", 0.5), text("b", "4", 0.9)]
    assert raise_flags(ledger, [*texts, text("b", "5", 0.3, "north")]) == 5
    found = [(case.student_id, case.risk, len(case.flags)) for case in open_cases(ledger)]
    assert found == [("b", 0.9, 2), ("c", 0.5, 1), ("b", 0.3, 1), ("a", None, 1)]
    assert live_queue(ledger).sizes() == (3, 1)


def test_a_closed_text_stays_closed_and_a_new_one_reopens_the_student(ledger):
    raise_flags(ledger, [text("a", "1", 0.5)])
    close_flags(ledger, open_cases(ledger)[0].flags, "counsellor", None)
    assert raise_flags(ledger, [text("a", "1", 0.8), text("a", "1", None)]) == 0
    assert live_queue(ledger).sizes() == (0, 0)
    assert raise_flags(ledger, [text("a", "2", 0.4)]) == 1
    assert [flag.text_key for flag in open_cases(ledger)[0].flags] == ["2"]


def test_closing_an_abstention_does_not_close_the_risk_found_meanwhile(ledger):
    raise_flags(ledger, [text("a", "1", None)])
    seen = open_cases(ledger)[0].flags
    assert raise_flags(ledger, [text("a", "1", 0.7)]) == 1
    close_flags(ledger, seen, "counsellor", None)
    assert [case.risk for case in open_cases(ledger)] == [0.7]


def test_the_index_agrees_with_the_events_and_can_be_made_again(ledger):
    assert Flag._fields == tuple(column.name for column in OPEN_FLAGS.columns)
    draw = random.Random(0)
    for _ in range(20):
        keys = draw.sample(range(200), 10)
        raise_flags(
            ledger, [text(f"s{key % 40}", str(key), draw.choice([None, draw.random()])) for key in keys]
        )
        close_flags(ledger, draw.sample(live_queue(ledger).flags(), 3), "counsellor", None)
    erased = open_cases(ledger)[0].student_id
    ledger.erase(lambda *person: person == ("default", erased))

    latest = {event["text_key"]: event["event_id"] for event in ledger.events("flag")}
    expected = {*latest.values()} - {event["flag_id"] for event in ledger.events("review")}
    cases = open_cases(ledger)
    assert {flag.flag_id for case in cases for flag in case.flags} == expected
    assert erased not in {case.student_id for case in cases}
    assert live_queue(ledger).cases(True, limit=5) == cases[:5]
    assert open_cases(ledger, roster="north") == []
    ledger.query("DROP TABLE open_flags")
    assert open_cases(ledger) == cases
