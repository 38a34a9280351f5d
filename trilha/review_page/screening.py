"""Whether the queue is up to date. An empty one must not pass for good news when screening has stopped."""

from datetime import timedelta
from typing import NamedTuple

from tasks.conditions.concern_training import can_read
from tasks.conditions.settings import ConditionSettings
from warehouse.schema.conditions import CONCERN_ROLE, STUDENTS
from warehouse.store.ledger import now
from warehouse.store.manifest import latest_manifest
from warehouse.store.status import standing_findings
from warehouse.store.workspace import Workspace

STALE = timedelta(days=2)


class LastScreening(NamedTuple):
    at: str | None
    is_whole: bool


def last_screening(workspace: Workspace, settings: ConditionSettings) -> LastScreening:
    run, manifest = workspace.ledger.last("run_finished", "run_stopped"), latest_manifest(workspace)
    if not (run and manifest and (state := manifest.datasets.get(STUDENTS))):
        return LastScreening(None, False)
    has_model = can_read(settings) and any(name.endswith(f".{CONCERN_ROLE}") for name in state.champions)
    has_failed = run["kind"] == "run_stopped" or any(
        finding.fails_the_run and finding.dataset == STUDENTS
        for finding in standing_findings(workspace.ledger)
    )
    return LastScreening(run["at"], has_model and not has_failed and run["at"] > now(-STALE))
