"""`trilha review`: the counsellor's queue. It works during a run too."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.conditions.queue import Case, close_flags, open_cases
from warehouse.conditions.tables import NO_MODEL, NOTICE, STUDENTS
from warehouse.errors import Refusal
from warehouse.ledger import Event
from warehouse.workspace import Workspace

app = typer.Typer(help=f"The counsellor's queue. {NOTICE}", no_args_is_help=True)

Roster = Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")]
TextId = Annotated[str | None, typer.Option("--text", help="Only the text with this text_id.", metavar="ID")]
LISTED = "`trilha review list` shows the open flags."
WORDS_SHOWN, TEXTS_SHOWN = 8, 10


@app.command("list")
def list_cases(
    limit: Annotated[
        int | None, typer.Option(min=1, help="Show only this many students in each list.")
    ] = None,
    roster: Annotated[str | None, typer.Option(help="Show only this roster.")] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Show the reviews done instead.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """The students who wait for review, the most urgent first."""
    ledger = _open(workspace).private_ledger
    if closed:
        columns = ("student_id", "roster", "text_id", "at", "by", "note")
        reviews = [event for event in reversed(ledger.events("review")) if roster in (None, event["roster"])]
        print_table(columns, ([review[name] for name in columns] for review in reviews[:limit]))
        say(NOTICE)
        return
    cases = [case for case in open_cases(ledger) if roster in (None, case.roster)]
    if at_risk := [case for case in cases if case.risk is not None]:
        say(f"Flagged for risk: {len(at_risk):,} students", "bold")
        print_table(
            ("student", "roster", "risk", "likeliest label", "open flags", "since", "riskiest text"),
            (_row(case, f"{case.risk:.0%}", case.flags[0]["predicted_label"]) for case in at_risk[:limit]),
        )
    if unread := [case for case in cases if case.risk is None]:
        say(f"Not screened, because the model abstained: {len(unread):,} students", "bold")
        print_table(
            ("student", "roster", "reason", "open flags", "since", "first text"),
            (
                _row(case, ", ".join(sorted({f["abstain_reason"] for f in case.flags})))
                for case in unread[:limit]
            ),
        )
    say(
        "Next: `trilha review explain STUDENT`, then `trilha review close STUDENT`."
        if cases
        else "No flag is open."
    )
    say(NOTICE)


@app.command()
def close(
    student_id: Annotated[str | None, typer.Argument(show_default=False)] = None,
    roster: Roster = None,
    text: TextId = None,
    note: Annotated[str | None, typer.Option(help="Kept in the private ledger.")] = None,
    by: Annotated[str | None, typer.Option(help="Who reviewed; by default this account.")] = None,
    cleared: Annotated[
        bool,
        typer.Option(
            "--cleared", help="Close the flags raised for want of a model, where one has since found no risk."
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Record that a person has reviewed a student's open flags. A later text can flag the student again."""
    place = _open(workspace)
    if student_id is None and not cleared:
        raise Refusal("trilha review close", "no student is named.", LISTED)
    cases = [case for case in open_cases(place.private_ledger) if roster in (None, case.roster)]
    if student_id is not None:
        roster = _one_roster(
            student_id, {c.roster for c in cases if c.student_id == student_id}, "no open flag"
        )
        cases = [case for case in cases if (case.roster, case.student_id) == (roster, student_id)]
    flags = [flag for case in cases for flag in case.flags if text in (None, flag["text_id"])]
    if text is not None and not flags:
        raise Refusal(text, "no open flag is on a text with this id.", LISTED)
    flags = _cleared(place, flags) if cleared else flags
    close_flags(place.private_ledger, flags, by or getpass.getuser(), note)
    whose = f" of {student_id} (roster {roster})" if student_id else ""
    say(f"Closed {len(flags):,} flag{'' if len(flags) == 1 else 's'}{whose}. {NOTICE}")


@app.command()
def explain(
    student_id: str,
    roster: Roster = None,
    text: TextId = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """The words that drove the predictions for a student's texts, the riskiest first. Nothing is stored."""
    from warehouse.database import read_only

    place = _open(workspace)
    with read_only(place.database(restricted=True)) as connection:
        rows = connection.execute(
            """
            SELECT texts.roster, texts.text_id, text, predicted_label, probability, risk,
                abstain_reason, model_version
            FROM core.student_texts AS texts JOIN marts.condition_predictions AS predictions USING (text_key)
            WHERE texts.student_id = $1 AND predictions.student_id = $1
                AND texts.roster = coalesce($2, texts.roster) AND texts.text_id = coalesce($3, texts.text_id)
            ORDER BY needs_review DESC, risk DESC, text_key
            """,
            [student_id, roster, text],
        ).fetchall()
    _one_roster(student_id, {row[0] for row in rows}, "no such text in the current release")
    for _, text_id, words, label, probability, risk, reason, version in rows[:TEXTS_SHOWN]:
        if reason:
            say(f"Text {text_id}: no label ({reason}). A person must read it.\n", "bold")
        else:
            say(f"Text {text_id}: {label} ({probability:.0%}), risk {risk:.0%}, by {version}", "bold")
            _print_driving_words(place, words, label)
    if len(rows) > TEXTS_SHOWN:
        say(f"The student has {len(rows) - TEXTS_SHOWN:,} more texts; name one with --text.")
    say(f"The numbers are what each word adds to the log odds. core.student_texts has the texts. {NOTICE}")


def _print_driving_words(place: Workspace, text: str, label: str) -> None:
    from models.conditions.explanation import driving_words
    from models.conditions.screener import Screener
    from tasks.registry.candidate import MODEL
    from warehouse.manifest import kept_manifests

    # The model that made the release, which a promotion since then has not replaced.
    used = kept_manifests(place)[0].datasets[STUDENTS].used
    screener = Screener.load(next(output for output in used if output.step == "champion").path / MODEL)
    for labels in dict.fromkeys([tuple(screener.risk_labels), (label,)]):
        effects = driving_words(screener, text, list(labels))
        for way, sign, ordered in (("towards", 1, effects), ("away from", -1, effects[::-1])):
            shown = [
                f"{word} {effect:+.2f}" for word, effect in ordered[:WORDS_SHOWN] if sign * effect >= 0.05
            ]
            say(f"  {way} {' or '.join(labels)}: {', '.join(shown) or 'no one word'}")
    say("")


def _open(folder: Path) -> Workspace:
    place = open_workspace(folder)
    place.require()
    try:
        place.private_ledger.path.exists()
    except PermissionError:
        cause = "this account cannot read the queue, which is in store/private/."
        raise Refusal(str(place.root), cause, "Run the command as the workspace's owner.") from None
    return place


def _row(case: Case, *middle: object) -> tuple[object, ...]:
    return case.student_id, case.roster, *middle, len(case.flags), case.since[:10], case.flags[0]["text_id"]


def _one_roster(student_id: str, rosters: set[str], lack: str) -> str:
    if not rosters:
        raise Refusal(student_id, f"this student has {lack}.", LISTED)
    if len(rosters) > 1:
        cause = f"{len(rosters)} rosters have this id: {', '.join(sorted(rosters))}."
        raise Refusal(student_id, cause, "Choose one with --roster.")
    return rosters.pop()


def _cleared(place: Workspace, flags: list[Event]) -> list[Event]:
    from warehouse.database import read_only

    with read_only(place.database(restricted=True)) as connection:
        rows = connection.execute(
            "SELECT text_key FROM marts.condition_predictions WHERE NOT needs_review"
        ).fetchall()
    harmless = {key for (key,) in rows}
    return [flag for flag in flags if flag["abstain_reason"] == NO_MODEL and flag["text_key"] in harmless]
