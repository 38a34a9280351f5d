"""`trilha alerts`."""

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say
from warehouse.errors import InputError

app = typer.Typer(help="Check that alerts arrive.", no_args_is_help=True)


@app.command("test")
def send_test(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Send a test alert to every place that [alerts] names. Exits with 1 if any did not get it."""
    from flows.alerts import send
    from flows.settings import read_settings
    from tasks.runtime.publish import show_status

    place = open_workspace(workspace)
    with place.writing():
        read_settings(place)
        outcomes = send(place, "This is a test of Trilha's alerts. Nothing is wrong.", "test", 0, 0)
        show_status(place)
    if not outcomes:
        raise InputError(
            "trilha.toml", "it names no place for alerts.", "Set webhook_url or notify under [alerts]."
        )
    for name, cause in outcomes.items():
        say(f"{name}: NOT delivered ({cause})." if cause else f"{name}: delivered.", "red" if cause else None)
    if any(outcomes.values()):
        raise typer.Exit(1)
