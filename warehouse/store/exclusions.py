"""What `drop` and `rollback` keep out of later nights, and what `restore` brings back.

Each command is an event in the ledger, and `exclusions` is the whole of what those events mean.
"""

from dataclasses import dataclass, replace

from warehouse.store.manifest import Source, decode_sources
from warehouse.store.workspace import Workspace


@dataclass(frozen=True)
class Exclusion:
    is_dropped: bool = False
    withdrawn: tuple[Source, ...] = ()
    """File versions that a rollback took out."""
    settings: str | None = None
    """The fingerprint of settings whose tables a rollback took out, until the dataset next publishes."""
    returning: tuple[Source, ...] = ()
    """Versions that `restore` has let back in. They wait here until their dataset publishes."""

    @property
    def stands(self) -> bool:
        return bool(self.is_dropped or self.withdrawn or self.settings)


def exclusions(workspace: Workspace) -> dict[str, Exclusion]:
    found: dict[str, Exclusion] = {}
    for event in workspace.ledger.events("drop", "rollback", "restore", "restored"):
        now = found.get(event["dataset"], Exclusion())
        sources = decode_sources(event.get("sources", []), workspace)
        match event["kind"]:
            case "drop":
                now = Exclusion(is_dropped=True)
            case "rollback":
                settings = event["settings"] or now.settings
                now = replace(now, withdrawn=now.withdrawn + sources, settings=settings)
            case "restore":
                now = Exclusion(returning=now.returning + now.withdrawn)
            case "restored":
                back = {source.identity for source in sources}
                withdrawn = tuple(source for source in now.withdrawn if source.identity not in back)
                now = Exclusion(withdrawn=withdrawn)
        found[event["dataset"]] = now
    return found
