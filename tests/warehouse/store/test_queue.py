import random

import pytest

from warehouse.schema.conditions import CLEAR, IMMINENT, OPEN_FLAGS, POSSIBLE, UNREAD
from warehouse.store import casework
from warehouse.store.casework import Student
from warehouse.store.ledger import Ledger
from warehouse.store.queue import Flag, live_queue, raise_flags


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.db")


def text(student, key, priority, concern="suicide", roster="default"):
    ids = {"roster": roster, "student_id": student, "text_id": key, "text_key": key, "priority": priority}
    if priority == UNREAD:
        return ids | {"concern": None, "flagged_by": "unread"}
    return ids | {"concern": concern, "flagged_by": "concern model" if concern else "condition model"}


def close(ledger, flags=None):
    return casework.close_flags(ledger, flags or live_queue(ledger).flags(), "ana", None, "false-alarm")


def test_students_are_ordered_by_their_most_urgent_text_and_then_by_their_wait(ledger):
    texts = [
        text("a", "1", UNREAD),
        text("b", "2", POSSIBLE),
        text("c", "3", CLEAR),
        text("b", "4", IMMINENT),
    ]
    assert raise_flags(ledger, [*texts, text("b", "5", CLEAR, roster="north")]) == 5
    queue = live_queue(ledger)
    found = [(case.student_id, case.priority, len(case.flags)) for case in queue.cases()]
    assert found == [("b", IMMINENT, 2), ("c", CLEAR, 1), ("b", CLEAR, 1), ("a", UNREAD, 1)]
    assert (queue.sizes(), queue.sizes(["north"]), queue.cases([])) == ((3, 1), (1, 0), [])


@pytest.mark.parametrize(
    ("closed", "found", "reopens"),
    [
        ((CLEAR, "suicide"), (IMMINENT, "suicide"), False),
        ((CLEAR, "suicide"), (UNREAD,), False),
        ((CLEAR, "abuse"), (CLEAR, None), False),
        ((CLEAR, None), (CLEAR, "suicide"), False),
        ((CLEAR, None), (POSSIBLE, "abuse"), True),
        ((UNREAD,), (UNREAD,), False),
        ((UNREAD,), (POSSIBLE, None), True),
    ],
)
def test_a_closed_text_is_flagged_again_only_for_a_new_concern(ledger, closed, found, reopens):
    raise_flags(ledger, [text("a", "1", *closed)])
    close(ledger)
    assert raise_flags(ledger, [text("a", "1", *found)]) == len(live_queue(ledger).flags()) == reopens
    assert raise_flags(ledger, [text("a", "2", *found)]) == 1


def test_a_flag_that_grew_more_urgent_keeps_its_wait_and_is_not_closed_unseen(ledger):
    raise_flags(ledger, [text("a", "1", POSSIBLE)])
    [seen] = live_queue(ledger).flags()
    assert raise_flags(ledger, [text("a", "1", IMMINENT)]) == 0
    assert close(ledger, [seen]) == 0
    assert [(f.priority, f.raised_at) for f in live_queue(ledger).flags()] == [(IMMINENT, seen.raised_at)]


def test_a_case_has_one_holder_until_its_last_flag_is_closed(ledger):
    student = Student("default", "a")
    raise_flags(ledger, [text("a", "1", CLEAR), text("a", "2", CLEAR)])
    assert [casework.take(ledger, student, name) for name in ("ana", "bia")] == [True, False]
    casework.release(ledger, student, "bia")
    close(ledger, live_queue(ledger).flags(text_key="1"))
    assert casework.holder(ledger, student)["by"] == "ana"
    close(ledger)
    assert casework.holder(ledger, student) is None


def test_the_index_agrees_with_the_events_and_can_be_made_again(ledger):
    assert Flag._fields == tuple(column.name for column in OPEN_FLAGS.columns)
    draw = random.Random(0)
    for _ in range(20):
        keys = draw.sample(range(200), 10)
        raise_flags(ledger, [text(f"s{key % 40}", str(key), draw.randint(1, 4)) for key in keys])
        close(ledger, draw.sample(live_queue(ledger).flags(), 3))
    erased = live_queue(ledger).cases()[0].student_id
    ledger.erase(lambda *person: person == ("default", erased))

    latest = {event["text_key"]: event["event_id"] for event in ledger.events("flag")}
    expected = {*latest.values()} - {event["flag_id"] for event in ledger.events("review")}
    cases = live_queue(ledger).cases()
    assert {flag.flag_id for case in cases for flag in case.flags} == expected
    assert erased not in {case.student_id for case in cases}
    assert live_queue(ledger).cases(limit=5, skip=2) == cases[2:7]
    ledger.query("DROP TABLE open_flags")
    assert live_queue(ledger).cases() == cases
