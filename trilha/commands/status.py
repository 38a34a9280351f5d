"""`trilha status`. It reads only the ledgers and the release, so it answers at once, also during a run."""

import json
import os
from typing import TYPE_CHECKING

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.errors import InputError
from warehouse.store.queue import open_queue

if TYPE_CHECKING:
    from warehouse.store.status import Status


def status(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """How the last run ended, what needs a person, and the datasets and champions."""
    from warehouse.store.status import STATUS_FILE, Status, read_status

    place = open_workspace(workspace)
    place.require()
    is_counsellor = os.access(place.current / STATUS_FILE, os.R_OK)
    copy = place.current / (STATUS_FILE if is_counsellor else f"reports/{STATUS_FILE}")
    if place.is_ours:
        now = read_status(
            place, with_private=True, is_running=place.store.exists() and place.is_being_written()
        )
    elif os.access(copy, os.R_OK):
        now = Status(**json.loads(copy.read_text()))
    else:
        step = "Ask its owner to add the account to a group that [releases] names, and to type `trilha run`."
        raise InputError(str(place.root), "this account may not read its status.", step)

    say(now.headline, style="bold")
    print_needs(now)
    if (place.is_ours or is_counsellor) and any(sizes := open_queue(place).sizes()):
        counts = "{:,} students flagged for risk, and {:,} whose texts nothing could read".format(*sizes)
        say(f"Waiting in `trilha review list`: {counts}.", style="bold yellow")
    if now.release_id:
        say(f"\nThe current release is {now.release_id}.")
        print_table(
            ("dataset", "pipeline", "files", "rows", "quarantined", "checks passed", "from run"),
            ((*row[:3], f"{row[3]:,}", f"{row[4]:,}", *row[5:]) for row in now.datasets),
        )
    if now.models:
        print_table(("model", "champion", "challenger to review"), now.models)
    for note in now.notes:
        say(note)


def print_needs(status: "Status") -> None:
    for failure in status.failures:
        say(f"\n{failure}", style="red")
    if status.warnings:
        say("\n" + "\n".join(status.warnings), style="bold yellow")
