"""The flow that `prefect.yaml` deploys. Its parameters are plain, since Prefect stores them."""

import os
import time
from pathlib import Path
from typing import Any, Literal

from prefect import flow, get_run_logger
from prefect.states import Completed, Failed, State

from flows.alerts import alert_stopped
from flows.nightly import run_night
from flows.process import tune_process
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

Pipeline = Literal["exams", "conditions", "institutions"]

LONGEST_WAIT_SECONDS = 2 * 3600


def _open(folder: str | None) -> Workspace:
    return Workspace(Path(folder or os.environ.get("TRILHA_WORKSPACE", "workspace")).expanduser().resolve())


def _tell_of_crash(flow: Any, flow_run: Any, state: State) -> None:
    """The worker calls this for a run that was killed, and so could tell nobody itself."""
    alert_stopped(_open(flow_run.parameters.get("workspace")))


@flow(name="trilha", on_crashed=[_tell_of_crash])
def nightly(
    workspace: str | None = None, pipelines: list[Pipeline] | None = None, accept_shrink: bool = False
) -> State:
    """Load the inbox, check, train, register and publish. Fails when any dataset did not publish."""
    tune_process()
    place, logger = _open(workspace), get_run_logger()
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while place.store.exists() and place.is_being_written() and time.monotonic() < deadline:
        time.sleep(1)
    try:
        night = run_night(place, pipelines, accept_shrink)
    except InputError as refusal:
        return Failed(message=str(refusal))
    for note in night.build.notes:
        (logger.warning if note.is_loud else logger.info)("%s: %s", note.dataset, note.text)
    if night.failures:
        return Failed(message="\n\n".join(night.failures))
    return Completed(message=f"Published {night.release.release_id}." if night.release else "Nothing new.")
