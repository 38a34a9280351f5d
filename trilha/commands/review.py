"""`trilha review`: the counsellor's queue. It works during a run too."""

import getpass
from enum import StrEnum
from typing import Annotated

import typer

from models.concerns.labels import CONCERNS
from trilha.commands.serve import serve_page
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_private, print_table, say
from warehouse.errors import InputError
from warehouse.schema.conditions import CLEAR, IMMINENT, NOTICE, OUTCOMES, POSSIBLE, UNREAD
from warehouse.store import casework
from warehouse.store.casework import Student
from warehouse.store.counsellors import rosters_with_logins
from warehouse.store.ledger import Ledger
from warehouse.store.queue import Case, Flag, live_queue, open_queue
from warehouse.store.workspace import Workspace

app = typer.Typer(help=f"The counsellor's queue. {NOTICE}", no_args_is_help=True)
app.command("serve")(serve_page)

Outcome = StrEnum("Outcome", {name: name for name in OUTCOMES})  # type: ignore[misc]
Concern = StrEnum("Concern", {name: name for name in CONCERNS})  # type: ignore[misc]
Roster = Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")]
TextId = Annotated[str | None, typer.Option("--text", help="Only the text with this text_id.", metavar="ID")]
Note = Annotated[str | None, typer.Option(help="Kept in the private ledger and restricted.duckdb.")]
By = Annotated[str | None, typer.Option(help="Who did it; by default this account.")]
LISTED = "`trilha review list` shows the open flags."
STUDENTS_SHOWN = 100


@app.command("list")
def list_cases(
    limit: Annotated[int, typer.Option(min=1, help="Show this many rows of each list.")] = STUDENTS_SHOWN,
    everyone: Annotated[bool, typer.Option("--all", help="Show every row.")] = False,
    roster: Annotated[str | None, typer.Option(help="Show only this roster.")] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Show the reviews done instead.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """The students who wait for review, the most urgent first."""
    place, most = open_private(workspace, for_owner=closed), None if everyone else limit
    if closed:
        columns = ("closed_at", "student_id", "roster", "text_id", "closed_by", "outcome", "note")
        rows = casework.reviews(place.private_ledger, roster, most)
        print_table(columns, ([row[name] for name in columns] for row in rows))
        say(
            f"These are the latest {most:,}; --all shows every one. {NOTICE}" if len(rows) == most else NOTICE
        )
        return
    queue, rosters = open_queue(place), [roster] if roster else None
    at_risk, unread = queue.sizes(rosters)
    if at_risk:
        say(f"Flagged for risk: {at_risk:,} students. Priority 1 is imminent danger.", "bold")
        cases = queue.cases(rosters, (IMMINENT, POSSIBLE), most)
        print_table(
            ("student", "roster", "priority", "concern", "flagged by", "open flags", "since", "first text"),
            (_row(case, case.priority, case.flags[0].concern, case.flags[0].flagged_by) for case in cases),
        )
        _say_more(at_risk - len(cases))
    if unread:
        say(f"Not screened, because no model could read the text: {unread:,} students", "bold")
        cases = queue.cases(rosters, (UNREAD, UNREAD), most)
        print_table(
            ("student", "roster", "reason", "open flags", "since", "first text"),
            (_row(case, ", ".join(sorted({str(f.abstain_reason) for f in case.flags}))) for case in cases),
        )
        _say_more(unread - len(cases))
    if at_risk or unread:
        say("Next: `trilha review explain STUDENT --read`, then `trilha review close STUDENT --outcome ...`.")
    elif roster and (others := sum(queue.sizes())):
        say(f"No flag is open in a roster called {roster}. In the others, {others:,} students wait.")
    else:
        say("No flag is open." if place.is_ours else "The release lists no open flag.")
    if not place.is_ours:
        say(
            f"This is the copy of the queue in release {place.current.resolve().name}. After a rollback or "
            "a drop it may lack flags. The review page and the workspace's owner have the live queue.",
            "bold yellow",
        )
    say(NOTICE)


@app.command()
def explain(
    student_id: str,
    roster: Roster = None,
    text: TextId = None,
    read: Annotated[bool, typer.Option("--read", help="Also print the texts.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Why a student's texts were flagged or not, open flags first."""
    from trilha.commands.review_explanation import print_texts
    from warehouse.store.student_texts import student_texts

    place = open_private(workspace)
    waiting = open_queue(place).flags(roster=roster, student_id=student_id)
    flags = {flag.text_key: flag for flag in waiting if text in (None, flag.text_id, flag.text_key)}
    found = student_texts(place, student_id, roster, flags)
    found = {key: row for key, row in found.items() if text in (None, row["text_id"], key)}
    rosters = {flag.roster for flag in flags.values()} | {row["roster"] for row in found.values()}
    student = _one(student_id, rosters, "no such text in the current release")
    shown = print_texts(place, flags, found, read)
    if place.is_ours:
        casework.record_visit(place.private_ledger, student, getpass.getuser(), shown)


@app.command()
def close(
    student_id: Annotated[str | None, typer.Argument(show_default=False)] = None,
    roster: Roster = None,
    text: TextId = None,
    every: Annotated[bool, typer.Option("--all", help="All of the student's open flags.")] = False,
    outcome: Annotated[Outcome | None, typer.Option(help="What the review found.")] = None,
    note: Note = None,
    by: By = None,
    cleared: Annotated[
        bool,
        typer.Option(
            "--cleared",
            help="Close the flags of texts that nothing could read, where a model has since found no risk.",
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Record that a person has reviewed a flag. A later text can flag the student again."""
    place = open_private(workspace, for_owner=True)
    ledger, account = place.private_ledger, getpass.getuser()
    if student_id is None and not cleared:
        raise InputError("trilha review close", "no student is named.", LISTED)
    flags, whose = live_queue(ledger).flags(roster=roster, student_id=student_id), ""
    if student_id is not None:
        student = _one(student_id, {flag.roster for flag in flags}, "no open flag")
        whose = f" of {student_id} (roster {student.roster})"
        if held := casework.holder(ledger, student):
            say(f"{held['by']} had taken this case on the review page.", "bold yellow")
    flags = [flag for flag in flags if text in (None, flag.text_id, flag.text_key)]
    if text is not None and not flags:
        raise InputError(text, "no open flag is on a text with this id.", LISTED)
    chosen = _cleared(place, flags) if cleared else _seen(ledger, student, flags, account, every, text)
    count = casework.close_flags(ledger, chosen, by or account, note, outcome, account)
    say(f"Closed {count:,} flag{'' if count == 1 else 's'}{whose}. {NOTICE}")
    if not cleared and (unseen := len(flags) - len(chosen)):
        say(
            f"{unseen:,} stay open, because `trilha review explain` has not shown them to you.", "bold yellow"
        )
    if count and not (outcome or cleared):
        say("No outcome was recorded. With --outcome confirmed, the student's next texts are all shown.")


@app.command()
def reopen(
    student_id: str,
    roster: Roster = None,
    text: TextId = None,
    by: By = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Put a closed flag back in the queue: by default the one closed last."""
    ledger = open_private(workspace, for_owner=True).private_ledger
    closed = [
        event
        for event in ledger.events("review", student_id=student_id)
        if roster in (None, event["roster"]) and text in (None, event["text_id"], event["text_key"])
    ]
    student = _one(student_id, {event["roster"] for event in closed}, "no such closed flag")
    for event in closed if text else closed[-1:]:
        casework.reopen(ledger, student, event["text_key"], by or getpass.getuser())
    say(f"The flag on text {closed[-1]['text_id']} of {student_id} is open.")


@app.command("raise")
def raise_flag(
    student_id: str,
    concern: Annotated[Concern, typer.Option(help="What worries you.")],
    roster: Roster = None,
    text: Annotated[
        str | None, typer.Option("--text", help="The text that shows it, if any.", metavar="ID")
    ] = None,
    imminent: Annotated[bool, typer.Option("--imminent", help="The danger is imminent.")] = False,
    note: Note = None,
    by: By = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Flag a student whom the screening missed."""
    from warehouse.store.student_texts import rosters_with_texts, student_texts

    place = open_private(workspace, for_owner=True)
    known = rosters_with_texts(place) | rosters_with_logins(place.private_ledger)
    if roster and known and roster not in known:
        raise InputError(
            roster, "no text or login has this roster.", f"Choose among: {', '.join(sorted(known))}."
        )
    rows = [
        row for row in student_texts(place, student_id, roster, ()).values() if text in (None, row["text_id"])
    ]
    if text is None and not rows and not roster:
        step = "Check the id. For a student who has written nothing, name the roster with --roster."
        raise InputError(student_id, "no text has this id.", step)
    rosters = {roster} if roster and text is None else {row["roster"] for row in rows}
    student, about = (
        _one(student_id, rosters, "no such text"),
        None if text is None else (rows[0]["text_key"], text),
    )
    priority = IMMINENT if imminent else CLEAR
    casework.raise_flag(
        place.private_ledger, student, about, concern, priority, by or getpass.getuser(), note
    )
    say(f"Flagged {student_id} (roster {student.roster}).")


def _row(case: Case, *middle: object) -> tuple[object, ...]:
    return case.student_id, case.roster, *middle, len(case.flags), case.since[:10], case.flags[0].text_id


def _say_more(students: int) -> None:
    if students > 0:
        say(f"{students:,} MORE students wait in this list. --all shows them.\n", "bold yellow")


def _one(student_id: str, rosters: set[str], lack: str) -> Student:
    if not rosters:
        raise InputError(student_id, f"this student has {lack}.", LISTED)
    if len(rosters) > 1:
        cause = f"{len(rosters)} rosters have this id: {', '.join(sorted(rosters))}."
        raise InputError(student_id, cause, "Choose one with --roster.")
    return Student(rosters.pop(), student_id)


def _seen(
    ledger: Ledger, student: Student, flags: list[Flag], account: str, every: bool, text: str | None
) -> list[Flag]:
    """Those that the person means. One who has looked at some has not seen the others."""
    if len(flags) > 1 and not every:
        names = ", ".join(flag.text_key if text else flag.text_id for flag in flags[:STUDENTS_SHOWN])
        step = f"`trilha review explain` shows them. Add --all, or name one with --text: {names}."
        raise InputError(
            student.student_id, f"this student has {len(flags):,} open flags. None was closed.", step
        )
    seen = None if text and len(flags) == 1 else casework.seen_in_terminal(ledger, student, account)
    return [flag for flag in flags if seen is None or flag.flag_id in seen]


def _cleared(place: Workspace, flags: list[Flag]) -> list[Flag]:
    from warehouse.database import read_only

    with read_only(place.database(restricted=True)) as connection:
        select = "SELECT text_key FROM marts.condition_predictions WHERE NOT needs_review"
        harmless = {key for (key,) in connection.execute(select).fetchall()}
    return [flag for flag in flags if flag.priority == UNREAD and flag.text_key in harmless]
