"""`trilha counsellors`: logins to the review page."""

import re
from typing import Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_private, print_table, say
from warehouse.errors import InputError
from warehouse.store.counsellors import counsellors, make_login, revoke_login, rosters_with_logins
from warehouse.store.queue import live_queue
from warehouse.store.student_texts import rosters_with_texts

app = typer.Typer(help="Make and revoke counsellors' logins to the review page.", no_args_is_help=True)


@app.command()
def add(
    name: str,
    roster: Annotated[
        list[str], typer.Option(help="A subfolder of inbox/texts/students/, or default. May be repeated.")
    ],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Make a login and print its password. A name that has one gets a new password and rosters."""
    place, name = open_private(workspace, for_owner=True), name.lower()
    if not re.fullmatch(r"[\w.@+-]{1,100}", name):
        raise InputError(
            name, "a login is letters, digits and .@+-_ alone.", "Choose one such as first.last."
        )
    password = make_login(place.private_ledger, name, list(dict.fromkeys(roster)))
    say(
        f"Login     {name}\nPassword  {password}\nIt is shown only now. Give it to the counsellor in private."
    )
    if unknown := {*roster} - (known := rosters_with_texts(place)):
        so_far = f" Those so far: {', '.join(sorted(known))}." if known else ""
        say(f"No text has yet come in a roster called {', '.join(sorted(unknown))}.{so_far}", "bold yellow")


@app.command()
def revoke(name: str, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """End a login, at once."""
    ledger = open_private(workspace, for_owner=True).private_ledger
    if name.lower() not in counsellors(ledger):
        raise InputError(name, "there is no such login.", "`trilha counsellors list` shows them.")
    revoke_login(ledger, name.lower())
    say(f"{name} can no longer open the review page.")


@app.command("list")
def list_logins(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """The logins and their rosters."""
    place = open_private(workspace, for_owner=True)
    logins = counsellors(place.private_ledger).values()
    print_table(("login", "rosters"), ((each.name, ", ".join(each.rosters)) for each in logins))
    rosters = rosters_with_texts(place) | live_queue(place.private_ledger).rosters()
    if unseen := rosters - rosters_with_logins(place.private_ledger):
        say(f"No login can see these rosters: {', '.join(sorted(unseen))}.", "bold yellow")


@app.command()
def visits(
    limit: Annotated[int, typer.Option(min=1, help="Show the latest so many.")] = 100,
    student: Annotated[str | None, typer.Option(help="Only those to this student.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Who opened which student, the newest first. Times are in UTC."""
    ledger, columns = (
        open_private(workspace, for_owner=True).private_ledger,
        ("at", "by", "roster", "student_id"),
    )
    events = ledger.events("visit", **{"student_id": student} if student else {})
    print_table(columns, ([event[name] for name in columns] for event in events[::-1][:limit]))
