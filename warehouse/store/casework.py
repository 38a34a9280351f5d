"""What people do with the queue, from the page or the command line: look, take, close, reopen and raise."""

import secrets
import unicodedata
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from warehouse.errors import InputError
from warehouse.schema.conditions import BY_COUNSELLOR, CONFIRMED, REVIEWS
from warehouse.store.ledger import Event, Ledger, now
from warehouse.store.queue import Flag, flag_field, json_field, live_queue

NO_TEXT = "-"  # the text_id of a flag that a counsellor raised about no text


class Student(NamedTuple):
    roster: str
    student_id: str

    @property
    def folded(self) -> tuple[str, str]:
        """The same for the ways in which people type one id."""
        return self.roster, unicodedata.normalize("NFC", self.student_id).lower()


def history(ledger: Ledger, student: Student, *kinds: str) -> list[Event]:
    return ledger.events(*kinds, **student._asdict())


def student_of(ledger: Ledger, event_id: int) -> Student | None:
    """Whom a flag or a visit is about."""
    select = f"SELECT {', '.join(map(json_field, Student._fields))} FROM events"
    rows = ledger.query(f"{select} WHERE event_id = ? AND kind IN ('flag', 'visit')", [event_id])
    return Student(*rows[0]) if rows else None


def record_visit(ledger: Ledger, student: Student, by: str, shown: Sequence[int] | None = None) -> int:
    """Returns the event's id. `shown` are the open flags that a terminal printed."""
    ledger.append("visit", **student._asdict(), by=by, shown=shown)
    return history(ledger, student, "visit")[-1]["event_id"]


def seen_in_terminal(ledger: Ledger, student: Student, account: str) -> set[int] | None:
    """The flags that this account has looked at. None if it has not, or has itself closed all that it saw."""
    seen: set[int] | None = None
    for event in history(ledger, student, "visit", "review"):
        if event.get("shown") is not None and event["by"] == account:
            seen = {*(seen or ()), *event["shown"]}
        elif event.get("account") == account and seen is not None:
            seen = seen - {event["flag_id"]} or None
    return seen


def holder(ledger: Ledger, student: Student) -> Event | None:
    """Who has taken the case, and when. It is free again once its last flag is closed."""
    events = history(ledger, student, "taken", "released")
    return events[-1] if events and events[-1]["kind"] == "taken" else None


def take(ledger: Ledger, student: Student, by: str, held_by: str | None = None) -> bool:
    """Unless someone other than `held_by`, whom the person saw to hold it, has it by now."""
    with ledger.transaction():
        held = holder(ledger, student)
        if is_free := not held or held["by"] in (by, held_by):
            ledger.append("taken", **student._asdict(), by=by)
    return is_free


def release(ledger: Ledger, student: Student, by: str) -> None:
    with ledger.transaction():
        if (held := holder(ledger, student)) and held["by"] == by:
            ledger.append("released", **student._asdict(), by=by)


def close_flags(
    ledger: Ledger,
    flags: Sequence[Flag],
    by: str,
    note: str | None,
    outcome: str | None,
    account: str | None = None,
) -> int:
    """Returns how many were still open as the person saw them: a colleague or a run may have come between."""
    queue, kept = live_queue(ledger), ("roster", "student_id", "text_id", "text_key", "flag_id")
    with ledger.transaction():
        students = {Student(flag.roster, flag.student_id) for flag in flags}
        waiting = {
            student: {flag.flag_id for flag in queue.flags(**student._asdict())} for student in students
        }
        closed = [flag for flag in flags if flag.flag_id in waiting[Student(flag.roster, flag.student_id)]]
        review = {"by": by, "note": note, "outcome": outcome, "account": account}
        ledger.extend("review", ({name: getattr(flag, name) for name in kept} | review for flag in closed))
        closed_ids = {flag.flag_id for flag in closed}
        for student, flag_ids in waiting.items():
            if flag_ids <= closed_ids and holder(ledger, student):
                ledger.append("released", **student._asdict(), by=by)
        ledger.append("closed")
    return len(closed)


def reopen(ledger: Ledger, student: Student, text_key: str, by: str) -> None:
    """The text's last flag, as a new one."""
    select = (
        f"SELECT {', '.join(map(flag_field, Flag._fields))} FROM events WHERE kind = 'flag'"
        f" AND {json_field('roster')} = ? AND {json_field('student_id')} = ? AND {json_field('text_key')} = ?"
    )
    if not (flags := ledger.query(f"{select} ORDER BY event_id", [*student, text_key])):
        raise InputError(student.student_id, "this text has had no flag.", "Raise one instead.")
    if not live_queue(ledger).flags(**student._asdict(), text_key=text_key):
        _open(
            ledger, Flag._make(flags[-1])._asdict() | {"flag_id": None, "raised_at": None, "reopened_by": by}
        )


def raise_flag(
    ledger: Ledger,
    student: Student,
    text: tuple[str, str] | None,
    concern: str,
    priority: int,
    by: str,
    note: str | None,
) -> None:
    """For a student whom the screening missed. `text` is the key and id of one that shows it, if any."""
    # A form that is sent twice raises one flag.
    alike = live_queue(ledger).flags(**student._asdict(), text_id=NO_TEXT, concern=concern)
    text_key, text_id = text or (alike[0].text_key if alike else secrets.token_hex(8), NO_TEXT)
    flag = {"text_key": text_key, "text_id": text_id, "concern": concern, "priority": priority}
    for waiting in live_queue(ledger).flags(**student._asdict(), text_key=text_key):
        flag = waiting._asdict() | flag | {"flag_id": None, "priority": min(priority, waiting.priority)}
    _open(ledger, flag | student._asdict() | {"flagged_by": BY_COUNSELLOR, "by": by, "note": note})


def _open(ledger: Ledger, flag: dict[str, Any]) -> None:
    with ledger.transaction():
        ledger.append("flag", **flag)
        ledger.append("opened")


def followed_up(ledger: Ledger, days: int) -> set[tuple[str, str]]:
    """Those with a flag confirmed in the last so many days, as `Student.folded`."""
    since = now(-timedelta(days))
    confirmed = ledger.events("review", outcome=CONFIRMED)
    return {Student(e["roster"], e["student_id"]).folded for e in confirmed if e["at"] >= since}


def reviews(ledger: Ledger, roster: str | None = None, limit: int | None = None) -> list[dict[str, Any]]:
    """Rows of marts.reviews, the newest first."""
    own = {"closed_at": "review.at", "closed_by": json_field("by", "review")}
    own |= {name: json_field(name, "review") for name in ("outcome", "note")}
    names = [column.name for column in REVIEWS.columns]
    select = f"""
        SELECT {", ".join(own.get(name) or flag_field(name, "flag") for name in names)}
        FROM events AS review JOIN events AS flag ON flag.event_id = {json_field("flag_id", "review")}
        WHERE review.kind = 'review' AND (?1 IS NULL OR {json_field("roster", "review")} = ?1)
        ORDER BY review.event_id DESC LIMIT ?2
    """
    rows = ledger.query(select, [roster, limit or -1]) if ledger.last("review") else []
    return [dict(zip(names, row, strict=True)) for row in rows]
