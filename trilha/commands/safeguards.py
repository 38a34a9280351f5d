"""`trilha safeguards`: the school's own phrases and must-flag texts."""

import getpass
import sys
from typing import Annotated

import typer

from trilha.commands.review import Concern
from trilha.safeguards import usable_phrase, usable_text
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_private, print_table, say
from warehouse.errors import InputError
from warehouse.store.safeguards import MUST_FLAG, PHRASE, add_safeguard, safeguards, withdraw_safeguard

app = typer.Typer(
    help="The school's own phrases, and texts that every model must flag.", no_args_is_help=True
)

Words = Annotated[
    list[str], typer.Argument(help="Each in quotes; or - to read one a line from standard input.")
]


@app.command()
def phrase(
    phrases: Words,
    concern: Annotated[Concern, typer.Option(help="What they are a sign of.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Flag every text that has one of these phrases."""
    ledger = open_private(workspace, for_owner=True).private_ledger
    for words in [usable_phrase(each) for each in _lines(phrases)]:
        add_safeguard(ledger, PHRASE, words, getpass.getuser(), concern)
    say("Added. The next run searches every stored text.")


@app.command("must-flag")
def must_flag(texts: Words, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Let no new concern model serve unless it, or a phrase, flags these texts. None learns from them."""
    ledger = open_private(workspace, for_owner=True).private_ledger
    for words in [usable_text(each) for each in _lines(texts)]:
        add_safeguard(ledger, MUST_FLAG, words, getpass.getuser())
    say("Added. `trilha safeguards list` shows whether they are flagged today.")


@app.command("list")
def list_safeguards(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """The phrases and must-flag texts, and which of those are missed today."""
    from tasks.conditions.must_flag import latest_concern_model, school_list

    place = open_private(workspace, for_owner=True)
    school = school_list(place.private_ledger)
    missed = school.missed(latest_concern_model(place)) if school.must_flag else []
    print_table(
        ("number", "kind", "concern", "by", "added", "today", "words"),
        (
            (
                each.number,
                each.kind,
                each.concern,
                each.by,
                each.at[:10],
                "MISSED" if each.words in missed else "flagged",
                each.words,
            )
            for each in safeguards(place.private_ledger)
        ),
    )


@app.command()
def withdraw(
    number: Annotated[int, typer.Argument(help="As `trilha safeguards list` gives it.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Take a phrase or a must-flag text off the list. Flags that it raised stay open."""
    ledger = open_private(workspace, for_owner=True).private_ledger
    if number not in {each.number for each in safeguards(ledger)}:
        raise InputError(str(number), "no safeguard has this number.", "`trilha safeguards list` shows them.")
    withdraw_safeguard(ledger, number, getpass.getuser())
    say("Withdrawn.")


def _lines(given: list[str]) -> list[str]:
    return [line.lstrip("\ufeff") for line in sys.stdin if line.strip()] if given == ["-"] else given
