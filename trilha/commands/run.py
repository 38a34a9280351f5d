"""`trilha run`."""

import time
from typing import Annotated

import typer

from trilha.commands.status import print_messages
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, console, open_workspace, plain, say
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

WORTH_A_LINE = 0.5  # seconds


def run(
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    pipeline: Annotated[
        list[str] | None, typer.Option(help="Run only exams, conditions or institutions. May be repeated.")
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

    from flows.prefect_api import use_prefect_api
    from flows.process import tune_process
    from flows.settings import read_settings

    started = time.perf_counter()
    workspace.require()
    use_prefect_api(read_settings(workspace))
    tune_process()
    with console.status("Starting") as spinner:
        from flows.nightly import PIPELINES, run_night

        def show(dataset: str, step: str, seconds: float | None) -> None:
            doing = f"{dataset}: {step.replace('_', ' ')}"
            if seconds is None:
                spinner.update(Text(plain(doing)))
            elif seconds >= WORTH_A_LINE:
                say(f"{seconds:6.1f} s  {doing}", style="dim")

        if unknown := set(pipelines or ()) - set(PIPELINES):
            raise InputError(
                min(unknown), "there is no such pipeline.", f"Choose from {', '.join(PIPELINES)}."
            )
        night = run_night(workspace, pipelines, accept_shrink, show)
    print_messages(workspace.ledger.latest("run_finished")[0])
    if night.release:
        before = night.build.before
        changed = [name for name, state in night.release.datasets.items() if state != before.get(name)]
        outcome = (
            f"Published release {night.release.release_id} (changed: {', '.join(changed) or 'no dataset'})"
        )
    else:
        outcome = "Nothing new to publish" if workspace.current.exists() else "Nothing was published"
    failures = f" Failures: {len(night.failures)}." if night.failures else ""
    say(f"\n{outcome}, in {time.perf_counter() - started:.0f} s.{failures}", style="bold")
    return not night.failures
