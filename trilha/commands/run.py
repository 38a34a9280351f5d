"""`trilha run`."""

import os
from typing import Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, console, errors, open_workspace, plain


def run(
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    accept_shrink: Annotated[
        bool, typer.Option("--accept-shrink", help="Accept a file that has lost rows.")
    ] = False,
) -> None:
    """Run the nightly flow now. Exits with 1 when any dataset did not publish."""
    place = open_workspace(workspace)
    place.require()
    os.environ.setdefault("PREFECT_HOME", str(place.store / "prefect"))
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    (place.store / "prefect").mkdir(parents=True, exist_ok=True)
    from flows.nightly import run_night

    def show(dataset: str, step: str, seconds: float | None) -> None:
        if seconds is not None:
            console.print(plain(f"{dataset}: {step} {seconds:.1f} s"))

    night = run_night(place, accept_shrink=accept_shrink, progress=show)
    for note in night.build.notes:
        console.print(plain(f"{note.dataset}: {note.text}"))
    for failure in night.failures:
        errors.print(plain(failure), style="red")
    raise typer.Exit(1 if night.failures else 0)
