"""What a release is made of. The ledger holds one manifest a release, and the latest is the truth."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from warehouse.store.ledger import Event
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace


@dataclass(frozen=True)
class Source:
    """One version of one file, as loaded. It outlives the file."""

    name: str
    checksum: str
    identity: str
    output: Output

    @property
    def source_id(self) -> str:
        return self.output.fingerprint


@dataclass(frozen=True)
class DatasetState:
    """A dataset as one run left it. Two states are equal when they publish the same rows."""

    pipeline: str
    sources: tuple[Source, ...]
    outputs: tuple[Output, ...]
    """Their declared tables go into the release."""
    used: tuple[Output, ...] = field(compare=False)
    """Every output that the run reached, kept so that the next can skip those steps."""
    champions: dict[str, int] = field(compare=False)
    run_id: str = field(compare=False)


@dataclass(frozen=True)
class Manifest:
    release_id: str
    datasets: dict[str, DatasetState]
    parent_id: str | None
    """Where a rollback goes."""
    settings: str
    """A fingerprint of the settings that shape tables."""
    news: str
    """A fingerprint of the failures and decisions that the release tells of."""
    event_id: int = 0

    def record(self, workspace: Workspace) -> None:
        workspace.ledger.append("release", **encode(asdict(self), workspace))

    def folder(self, workspace: Workspace) -> Path:
        return workspace.releases / self.release_id


def latest_manifest(workspace: Workspace) -> Manifest | None:
    return next((_manifest(event, workspace) for event in workspace.ledger.latest("release")), None)


def kept_manifests(workspace: Workspace) -> list[Manifest]:
    """Those whose release has not been pruned, newest first."""
    folders = {folder.name for folder in workspace.releases.glob("*")}
    events = workspace.ledger.events("release")[::-1]
    return [_manifest(e, workspace) for n, e in enumerate(events) if n == 0 or e["release_id"] in folders]


def source_names(workspace: Workspace, outputs: set[Output]) -> list[str]:
    """Every name under which the inbox has held the files that were loaded as these outputs."""
    names = {output.path.name for output in outputs}
    return sorted({event["name"] for event in workspace.ledger.events("source") if event["output"] in names})


def encode(value: Any, workspace: Workspace) -> Any:
    """JSON with paths relative to the workspace, which may be moved."""
    if isinstance(value, Path):
        return str(value.relative_to(workspace.root))
    if isinstance(value, dict):
        return {key: encode(inner, workspace) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [encode(inner, workspace) for inner in value]
    return value


def decode_source(fields: dict[str, Any], workspace: Workspace) -> Source:
    return Source(**{**fields, "output": Output(workspace.root / fields["output"]["path"])})


def _manifest(event: Event, workspace: Workspace) -> Manifest:
    def outputs(entries: list[dict[str, str]]) -> tuple[Output, ...]:
        return tuple(Output(workspace.root / entry["path"]) for entry in entries)

    datasets = {
        name: DatasetState(
            state["pipeline"],
            tuple(decode_source(source, workspace) for source in state["sources"]),
            outputs(state["outputs"]),
            outputs(state["used"]),
            state["champions"],
            state["run_id"],
        )
        for name, state in event["datasets"].items()
    }
    return Manifest(
        event["release_id"], datasets, event["parent_id"], event["settings"], event["news"], event["event_id"]
    )
