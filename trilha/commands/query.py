"""`trilha query`."""

import csv
import re
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.errors import InputError

ROWS_SHOWN = 200
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])""")


def query(
    sql: str,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")] = False,
    restricted: Annotated[bool, typer.Option("--restricted", help="Query restricted.duckdb.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Run a read-only query on the current release."""
    import duckdb

    from warehouse.database import read_only

    file = open_workspace(workspace).database(restricted)
    try:
        with read_only(file) as connection:
            result = connection.execute(sql)
            header = [column[0] for column in result.description or ()]
            if as_csv:
                writer = csv.writer(sys.stdout, lineterminator="\n")
                writer.writerow(map(as_text, header))
                writer.writerows(map(as_text, row) for row in _rows(result))
                return
            rows = result.fetchmany(ROWS_SHOWN + 1)
    except duckdb.Error as error:
        step = "SHOW ALL TABLES lists the tables. Texts and conditions need --restricted."
        raise InputError(file.name, str(error), step) from None
    print_table(header, rows[:ROWS_SHOWN])
    if len(rows) > ROWS_SHOWN:
        say(f"These are the first {ROWS_SHOWN} rows. --csv prints them all.")


def as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    # Where the list separator is a semicolon, a spreadsheet starts a cell after each one too.
    return FORMULA.sub("'", cell)


def _rows(result: Any) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(10_000):
        yield from rows
