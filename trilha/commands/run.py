"""`trilha run`."""

import time
from typing import Annotated

import typer

from trilha.commands.status import print_needs
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, console, open_workspace, plain, say
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

WORTH_A_LINE = 0.5  # seconds


def run(
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    pipeline: Annotated[
        list[str] | None, typer.Option(help="Run only this pipeline, such as exams. May be repeated.")
    ] = None,
    accept_shrink: Annotated[
        bool, typer.Option("--accept-shrink", help="Accept a new version of a file that has lost rows.")
    ] = False,
) -> None:
    """Run the nightly flow now. Exits with 1 when any dataset did not publish."""
    if not run_and_tell(open_workspace(workspace), pipeline, accept_shrink):
        raise typer.Exit(1)


def run_and_tell(
    workspace: Workspace, pipelines: list[str] | None = None, accept_shrink: bool = False
) -> bool:
    """Returns whether every dataset published."""
    from rich.text import Text

    from flows.process import tune_process
    from warehouse.store.status import read_status

    started = time.perf_counter()
    workspace.require()
    _reach_prefect(workspace)
    tune_process()
    with console.status("Starting") as spinner:
        from flows.nightly import run_night

        def show(dataset: str, step: str, seconds: float | None) -> None:
            doing = f"{dataset}: {step.replace('_', ' ')}"
            if seconds is None:
                spinner.update(Text(plain(doing)))
            elif seconds >= WORTH_A_LINE:
                say(f"{seconds:6.1f} s  {doing}", style="dim")

        night = run_night(workspace, pipelines, accept_shrink, show)
    status = read_status(workspace, with_private=True)
    for note in (finding for finding in night.findings if finding.kind == "note"):
        say(str(note))
    print_needs(status)
    if night.release_id:
        outcome = (
            f"Published release {night.release_id} (changed: {', '.join(night.changed) or 'no dataset'})"
        )
    else:
        outcome = "Nothing new to publish" if workspace.current.exists() else "Nothing was published"
    failures = f" Failures: {len(night.failures)}." if night.failures else ""
    say(f"\n{outcome}, in {time.perf_counter() - started:.0f} s.{failures}", style="bold")
    return not night.failures


def _reach_prefect(workspace: Workspace) -> None:
    """With no Prefect there is no flow to tell of the failure, so that is done here."""
    from flows.alerts import alert_stopped
    from flows.prefect_api import use_prefect_api
    from flows.settings import unchecked_section

    with workspace.writing():
        try:
            use_prefect_api(unchecked_section(workspace, "schedule").get("prefect_api_url"))
        except InputError as error:
            from tasks.runtime.publish import record_stop, show_status
            from warehouse.store.release import new_id

            record_stop(workspace, new_id(), error)
            alert_stopped(workspace)
            show_status(workspace)
            raise
