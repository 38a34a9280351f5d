"""The nightly flow: every pipeline, then one release."""

import logging
import os
import textwrap
import time
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed, Failed, State

from flows.alerts import alert_finished, alert_overdue, alert_stopped
from flows.pipelines import PIPELINES, inbox_folders
from flows.process import tune_process
from flows.runners import task_runner
from flows.settings import read_settings
from tasks.runtime.ending import Night, publish_run
from tasks.runtime.ingest import scan_inbox
from tasks.runtime.publish import expire, record_start, record_stop, recover, show_status
from tasks.runtime.run import Progress, Run
from warehouse.errors import InputError, explain
from warehouse.store import release
from warehouse.store.status import read_status
from warehouse.store.workspace import Workspace

_progress: ContextVar[Progress] = ContextVar("progress", default=lambda dataset, step, seconds: None)


class NightFailed(Exception):
    """The result of a run in which something was refused: Prefect wants a failed run's to be an exception."""

    def __init__(self, night: Night) -> None:
        super().__init__("\n\n".join(night.failures))
        self.night = night


def _is_news(record: logging.LogRecord) -> bool:
    """A worker raises a failed run's result, and logs that as unexpected. The run's state has said it all."""
    return not (record.exc_info and isinstance(record.exc_info[1], InputError | NightFailed))


logging.getLogger("prefect.flow_runs").addFilter(_is_news)


def _open(folder: str | None) -> Workspace:
    return Workspace(Path(folder or os.environ.get("TRILHA_WORKSPACE", "workspace")).expanduser().resolve())


def _tell_of_crash(flow: Any, flow_run: Any, state: State) -> None:
    """The worker calls this for a run that was killed, and so could tell nobody itself."""
    if flow_run.deployment_id:
        workspace = _open(flow_run.parameters.get("workspace"))
        alert_stopped(workspace)
        with suppress(InputError), workspace.writing():
            show_status(workspace)


@flow(name="trilha", on_crashed=[_tell_of_crash], persist_result=False)
def nightly(
    workspace: str | None = None,
    pipelines: list[str] | None = None,
    accept_shrink: bool = False,
    wait_seconds: int = 7200,
) -> State:
    """Load the inbox, check, train, register and publish. Fails when any dataset did not publish."""
    tune_process()
    place, deadline = _open(workspace), time.monotonic() + wait_seconds
    while place.store.exists() and place.is_being_written() and time.monotonic() < deadline:
        time.sleep(1)
    try:
        if unknown := set(pipelines or ()) - set(PIPELINES):
            raise InputError(
                min(unknown), "there is no such pipeline.", f"Choose from {', '.join(PIPELINES)}."
            )
        with place.writing():
            night = _run(place, pipelines or list(PIPELINES), accept_shrink)
    except InputError as error:
        return Failed(message=str(error), data=error)
    if night.failures:
        return Failed(message=str(failed := NightFailed(night)), data=failed)
    message = f"Published {night.release_id}." if night.release_id else "Nothing new."
    return Completed(message=message, data=night)


def run_night(
    workspace: Workspace,
    pipelines: Sequence[str] | None = None,
    accept_shrink: bool = False,
    progress: Progress = lambda dataset, step, seconds: None,
) -> Night:
    """Run the flow in this process, now. Raises InputError if it could not start, or could not publish."""
    _progress.set(progress)
    state = nightly(
        str(workspace.root), [*(pipelines or ())], accept_shrink, wait_seconds=0, return_state=True
    )
    outcome: Any = state.result(raise_on_failure=False)
    if isinstance(outcome, NightFailed):
        return outcome.night
    if isinstance(outcome, BaseException):
        raise outcome from None
    return outcome


def _run(workspace: Workspace, pipelines: list[str], accept_shrink: bool) -> Night:
    """However it ends, the ledger, the report, Prefect and whoever gets alerts are told."""
    run_id, run = release.new_id(), None
    try:
        settings = read_settings(workspace)
        record_start(workspace, run_id, settings.recorded())
        for group in (settings.releases.analysts_group, settings.releases.counsellors_group):
            release.group_id(group)
        recover(workspace, settings.releases)
        show_status(workspace)
        run = Run(workspace, run_id, settings, task_runner(settings.cluster), accept_shrink, _progress.get())
        scan_inbox(run, inbox_folders())
        for name in pipelines:
            _run_pipeline(run, name)
        night = publish_run(run, pipelines)
        expire(workspace, settings)
        alert_finished(workspace, len(night.failures), night.new_flags)
        alert_overdue(workspace, settings.review.alert_after_hours)
        return night
    except Exception as error:
        failure = explain(error, str(workspace.root))
        record_stop(workspace, run_id, failure)
        alert_stopped(workspace, run.new_flags if run else 0)
        raise failure from None
    except BaseException:
        record_stop(workspace, run_id, None)
        raise
    finally:
        show_status(workspace)
        _summarise(workspace)


def _run_pipeline(run: Run, name: str) -> None:
    pipeline, run.pipeline = PIPELINES[name], name
    earlier, failed = set(run.datasets), None
    # Others may have built on a dataset that failed in a later subflow: they go again, without its new data.
    while failed != (failed := {n for n, d in run.datasets.items() if d.has_failed and d.is_relied_on}):
        run.datasets = {n: d for n, d in run.datasets.items() if n in earlier or d.has_failed}
        try:
            resolve_name(pipeline.flow)(
                run, *(getattr(run.settings, section) for section in pipeline.settings)
            )
        except Exception as error:
            run.refuse(explain(error, f"the {name} pipeline"))
            run.datasets = {n: d for n, d in run.datasets.items() if n in earlier or d.has_failed}
            return


def _summarise(workspace: Workspace) -> None:
    """As an artifact of the flow run. Messages hold users' names for things, so they are set as code."""
    with suppress(Exception):
        status = read_status(workspace, with_private=True, is_running=False)
        parts = [f"# {status.headline}"]
        for title, lines in (
            ("Failures", status.failures),
            ("Needs a person", status.warnings),
            ("Notes", status.notes),
        ):
            wrapped = [textwrap.fill(line, 76) for text in lines for line in (*text.splitlines(), "")]
            parts += [f"## {title}", textwrap.indent("\n".join(wrapped), "    ")] if lines else []
        create_markdown_artifact("\n\n".join(parts), key="summary", description="How the night ended.")
