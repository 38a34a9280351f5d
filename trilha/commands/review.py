"""`trilha review`: the counsellor's queue. It works during a run too."""

import getpass
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.errors import InputError
from warehouse.schema.conditions import NO_MODEL, NOTICE, STUDENTS
from warehouse.store.queue import Case, Flag, close_flags, live_queue, open_queue, reviews
from warehouse.store.workspace import Workspace, database_name

app = typer.Typer(help=f"The counsellor's queue. {NOTICE}", no_args_is_help=True)

Roster = Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")]
TextId = Annotated[str | None, typer.Option("--text", help="Only the text with this text_id.", metavar="ID")]
LISTED = "`trilha review list` shows the open flags."
WORDS_SHOWN, TEXTS_SHOWN, STUDENTS_SHOWN = 8, 10, 100
TEXTS = """
SELECT text_key, texts.roster, texts.text_id, text, predicted_label, probability, risk,
    abstain_reason, model_version
FROM core.student_texts AS texts JOIN marts.condition_predictions AS predictions USING (text_key)
WHERE texts.student_id = $1 AND predictions.student_id = $1
    AND texts.roster = coalesce($2, texts.roster) AND texts.text_id = coalesce($3, texts.text_id)
ORDER BY needs_review DESC, risk DESC, text_key
"""


@app.command("list")
def list_cases(
    limit: Annotated[int, typer.Option(min=1, help="Show this many rows of each list.")] = STUDENTS_SHOWN,
    everyone: Annotated[bool, typer.Option("--all", help="Show every row.")] = False,
    roster: Annotated[str | None, typer.Option(help="Show only this roster.")] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Show the reviews done instead.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """The students who wait for review, the most urgent first."""
    place, most = _open(workspace, for_owner=closed), None if everyone else limit
    if closed:
        columns = ("student_id", "roster", "text_id", "by", "note")
        rows = reviews(place.private_ledger, columns, roster, most)
        print_table(("at", *columns), rows)
        say(
            f"These are the latest {most:,}; --all shows every one. {NOTICE}" if len(rows) == most else NOTICE
        )
        return
    queue = open_queue(place)
    at_risk, unread = queue.sizes(roster)
    if at_risk:
        say(f"Flagged for risk: {at_risk:,} students", "bold")
        cases = queue.cases(True, roster, most)
        print_table(
            ("student", "roster", "risk", "likeliest label", "open flags", "since", "riskiest text"),
            (_row(case, f"{case.risk:.0%}", case.flags[0].predicted_label) for case in cases),
        )
        _say_more(at_risk - len(cases))
    if unread:
        say(f"Not screened, because the model abstained: {unread:,} students", "bold")
        cases = queue.cases(False, roster, most)
        print_table(
            ("student", "roster", "reason", "open flags", "since", "first text"),
            (_row(case, ", ".join(sorted({str(f.abstain_reason) for f in case.flags}))) for case in cases),
        )
        _say_more(unread - len(cases))
    if at_risk or unread:
        say("Next: `trilha review explain STUDENT`, then `trilha review close STUDENT`.")
    elif roster and (others := sum(queue.sizes())):
        say(f"No flag is open in a roster called {roster}. In the others, {others:,} students wait.")
    else:
        say("No flag is open." if place.is_ours else "The release lists no open flag.")
    if not place.is_ours:
        say(
            f"This is the copy of the queue in release {place.current.resolve().name}. After a rollback or "
            "a drop it may lack flags. The workspace's owner has the live queue, and closes flags.",
            "bold yellow",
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
    place = _open(workspace, for_owner=True)
    if student_id is None and not cleared:
        raise InputError("trilha review close", "no student is named.", LISTED)
    flags = live_queue(place.private_ledger).flags(roster, student_id)
    if student_id is not None:
        roster = _one_roster(student_id, {flag.roster for flag in flags}, "no open flag")
    flags = [flag for flag in flags if text in (None, flag.text_id)]
    if text is not None and not flags:
        raise InputError(text, "no open flag is on a text with this id.", LISTED)
    flags = _cleared(place, flags) if cleared else flags
    close_flags(place.private_ledger, flags, by or getpass.getuser(), note)
    whose = f" of {student_id} (roster {roster})" if student_id else ""
    # A run may have raised one since the counsellor looked.
    newest = f", the newest raised on {max(flag.day for flag in flags)}" if flags else ""
    say(f"Closed {len(flags):,} flag{'' if len(flags) == 1 else 's'}{whose}{newest}. {NOTICE}")


@app.command()
def explain(
    student_id: str,
    roster: Roster = None,
    text: TextId = None,
    read: Annotated[bool, typer.Option("--read", help="Also print the texts.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """The words that drove the predictions for a student's texts, open flags first. Nothing is stored."""
    place = _open(workspace)
    flags = {f.text_key: f for f in open_queue(place).flags(roster, student_id) if text in (None, f.text_id)}
    current = place.current.resolve()
    found = _find_texts(place, flags, [student_id, roster, text])
    rosters = {flag.roster for flag in flags.values()} | {row[0] for _, row in found.values()}
    _one_roster(student_id, rosters, "no such text in the current release")

    keys = list(dict.fromkeys([*sorted(flags, key=lambda key: -(flags[key].risk or 0)), *found]))
    for key in keys[:TEXTS_SHOWN]:
        if key in found:
            release, (_, text_id, words, label, probability, risk, reason, version) = found[key]
            if reason:
                say(f"Text {text_id}: no label ({reason}). A person must read it.", "bold")
            else:
                say(f"Text {text_id}: {label} ({probability:.0%}), risk {risk:.0%}, by {version}", "bold")
            if release != current:
                say(f"  A rollback or a drop took it out. Release {release.name} still has it.")
            if read:
                say(f"  {words}")
            if not reason and place.is_ours:
                _print_driving_words(place, release, words, label)
        else:
            say(f"Text {flags[key].text_id}: it is not in the release. Read it in its file.", "bold")
            say(
                f"  The next run publishes it; after a rollback or a drop, `trilha restore {STUDENTS}` first."
            )
        if flag := flags.get(key):
            why = flag.abstain_reason or f"risk {flag.risk:.0%}"
            say(f"  Its flag is open, since {flag.day} ({why}).")
        say("")
    if len(keys) > TEXTS_SHOWN:
        waiting = len(flags.keys() - keys[:TEXTS_SHOWN])
        more = f"{len(keys) - TEXTS_SHOWN:,} more texts, {waiting:,} of them with an open flag"
        say(f"The student has {more}. Name one with --text, or close these one at a time to see the next.")
    say(
        "The numbers are what each word adds to the log odds."
        if place.is_ours
        else "Only the workspace's owner can see the words that drove a prediction."
    )
    say(NOTICE if read else f"--read prints the texts. {NOTICE}")


def _find_texts(
    place: Workspace, flags: dict[str, Flag], wanted: list[str | None]
) -> dict[str, tuple[Path, tuple[Any, ...]]]:
    """By text_key, a release and its row: the current one's texts, then flagged ones from older releases."""
    from warehouse.store.manifest import kept_manifests

    current = place.current.resolve()
    releases = [current] if current.exists() else []
    if place.is_ours:
        releases += [manifest.folder(place) for manifest in kept_manifests(place)]
    found: dict[str, tuple[Path, tuple[Any, ...]]] = {}
    for release in dict.fromkeys(releases):
        for key, *row in _select(release, TEXTS, wanted):
            if release == current or key in flags:
                found.setdefault(key, (release, tuple(row)))
        if flags.keys() <= found.keys():
            break
    return found


def _print_driving_words(place: Workspace, release: Path, text: str, label: str) -> None:
    from models.conditions.explanation import driving_words
    from models.conditions.screener import Screener
    from tasks.registry.pyfunc import MODEL
    from warehouse.store.manifest import kept_manifests

    # The model that made the release, which a promotion since then has not replaced.
    used = next(m for m in kept_manifests(place) if m.release_id == release.name).datasets[STUDENTS].used
    screener = Screener.load(next(output for output in used if output.step == "champion").path / MODEL)
    for labels in dict.fromkeys([tuple(screener.risk_labels), (label,)]):
        effects = driving_words(screener, text, list(labels))
        for way, sign, ordered in (("towards", 1, effects), ("away from", -1, effects[::-1])):
            shown = [
                f"{word} {effect:+.2f}" for word, effect in ordered[:WORDS_SHOWN] if sign * effect >= 0.05
            ]
            say(f"  {way} {' or '.join(labels)}: {', '.join(shown) or 'no one word'}")


def _open(folder: Path, for_owner: bool = False) -> Workspace:
    place = open_workspace(folder)
    place.require()
    if place.is_ours:
        return place
    place.database(restricted=True)
    if for_owner:
        cause = "reviews are kept in store/private/, which only the workspace's owner can open."
        step = "Ask the owner to run this command; `close --by NAME` records who reviewed."
        raise InputError(str(place.root), cause, step)
    return place


def _select(release: Path, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    from warehouse.database import read_only

    with read_only(release / database_name(restricted=True)) as connection:
        return connection.execute(sql, parameters).fetchall()


def _row(case: Case, *middle: object) -> tuple[object, ...]:
    return case.student_id, case.roster, *middle, len(case.flags), case.since, case.flags[0].text_id


def _say_more(students: int) -> None:
    if students > 0:
        say(f"{students:,} MORE students wait in this list. --all shows them.\n", "bold yellow")


def _one_roster(student_id: str, rosters: set[str], lack: str) -> str:
    if not rosters:
        raise InputError(student_id, f"this student has {lack}.", LISTED)
    if len(rosters) > 1:
        cause = f"{len(rosters)} rosters have this id: {', '.join(sorted(rosters))}."
        raise InputError(student_id, cause, "Choose one with --roster.")
    return rosters.pop()


def _cleared(place: Workspace, flags: list[Flag]) -> list[Flag]:
    select = "SELECT text_key FROM marts.condition_predictions WHERE NOT needs_review"
    harmless = {key for (key,) in _select(place.current.resolve(), select)}
    return [flag for flag in flags if flag.abstain_reason == NO_MODEL and flag.text_key in harmless]
