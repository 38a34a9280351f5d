"""What `drop` and `rollback` keep out of later nights, until `restore`."""

from dataclasses import dataclass, field

from warehouse.store.manifest import Source, decode_source
from warehouse.store.workspace import Workspace


@dataclass
class Hold:
    is_dropped: bool = False
    withdrawn: list[Source] = field(default_factory=list)
    """File versions that a rollback took out."""
    settings: str | None = None
    """The fingerprint of settings whose tables a rollback took out."""
    readmitted: list[Source] = field(default_factory=list)
    """Withdrawn versions that `restore` has brought back, and no release has yet."""


def holds(workspace: Workspace) -> dict[str, Hold]:
    found: dict[str, Hold] = {}
    published = max((event["event_id"] for event in workspace.ledger.latest("release")), default=0)
    for event in workspace.ledger.events("drop", "rollback", "restore"):
        hold = found.setdefault(event["dataset"], Hold())
        if event["kind"] == "drop":
            found[event["dataset"]] = Hold(is_dropped=True)
        elif event["kind"] == "rollback":
            hold.withdrawn += [decode_source(source, workspace) for source in event["sources"]]
            hold.settings = event["settings"] or hold.settings
        else:
            found[event["dataset"]] = Hold(readmitted=hold.withdrawn if event["event_id"] > published else [])
    return found
