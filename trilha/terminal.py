"""What every command shares: the workspace option, and printing in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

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
