"""What every command shares: the workspace option, and printing in which users' text stays text."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

DEFAULT_WORKSPACE = Path("workspace")
WorkspaceOption = Annotated[
    Path,
    # Analysts and counsellors may enter the folder, but not list it.
    typer.Option(envvar="TRILHA_WORKSPACE", help="The workspace's folder.", metavar="DIR", readable=False),
]

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def open_workspace(folder: Path) -> Workspace:
    return Workspace(folder.expanduser().resolve())


def open_private(folder: Path, for_owner: bool = False) -> Workspace:
    """For a command about texts and flags, which a counsellor's account may use unless it is `for_owner`."""
    place = open_workspace(folder)
    place.require()
    if not place.is_ours:
        place.database(restricted=True)
        if for_owner:
            cause = "this is kept in store/private/, which only the workspace's owner can open."
            raise InputError(str(place.root), cause, "Ask the owner, or use the review page.")
    elif for_owner and not place.private.exists():
        with place.writing():
            pass
    # The private ledger may be made here, outside any run.
    os.umask(0o077)
    return place


def plain(value: object) -> str:
    """A value as text that cannot steer the terminal."""
    return "" if value is None else re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", str(value))


def say(text: str, style: str | None = None) -> None:
    console.print(plain(text), style=style)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", title_style="bold", pad_edge=False)
    for name in header:
        table.add_column(plain(name), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    # Piped output has no edge to wrap at.
    wide = Console(markup=False, highlight=False, emoji=False, width=None if console.is_terminal else 10_000)
    wide.print(table)
