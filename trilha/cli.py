"""The `trilha` command. Each command imports what it needs when it runs, so quick ones stay quick."""

import sys
from collections.abc import Callable

import typer

from trilha.commands import (
    alerts,
    counsellors,
    demo,
    fetch_encoder,
    housekeeping,
    init,
    institution,
    models,
    query,
    review,
    run,
    safeguards,
    serve,
    status,
    student,
)
from trilha.terminal import errors, plain
from warehouse.errors import InputError

app = typer.Typer(
    help="Turn the files in an inbox into checked DuckDB tables and registered models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    init.init,
    fetch_encoder.fetch_encoder,
    run.run,
    demo.demo,
    status.status,
    query.query,
    student.student,
    institution.institution,
    serve.serve,
    housekeeping.rollback,
    housekeeping.drop,
    housekeeping.restore,
    housekeeping.forget,
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(alerts.app, name="alerts")
app.add_typer(models.app, name="models")
app.add_typer(review.app, name="review")
app.add_typer(counsellors.app, name="counsellors")
app.add_typer(safeguards.app, name="safeguards")


def main() -> None:
    try:
        app()
    except InputError as error:
        _stop(error)
    except PermissionError as error:
        step = "Use the account that owns the workspace. Other accounts can only read what their group may."
        _stop(InputError(str(error.filename), "this account may not use it.", step))


def _stop(error: InputError) -> None:
    errors.print(plain(error), style="red")
    sys.exit(1)
