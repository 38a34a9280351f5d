"""What a release is made of. The ledger holds one manifest a release, and the latest is the truth."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from warehouse.store.ledger import Event
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class LoadedFile:
    """What a reader returns. It outlives the program that stored it, so a new field needs a default."""

    rows_read: int | None = None

    @property
    def is_description(self) -> bool:
        """Whether it only says how to read the dataset's other files, as a test's items do."""
        return False


Loaded = TypeVar("Loaded", bound=LoadedFile, covariant=True)


@dataclass(frozen=True)
class Source(Generic[Loaded]):
    """One version of one file, as loaded. It outlives the file."""

    name: str
    checksum: str
    identity: str
    """FOLDER:CHECKSUM:MEMBER, where FOLDER is the one that it first came in."""
    output: Output[Loaded]
    since: int = field(default=0, compare=False)
    """The ledger's event at which it joined its dataset. Of two versions, the later has the higher."""

    @property
    def source_id(self) -> str:
        return self.output.fingerprint

    @property
    def loaded(self) -> Loaded:
        return self.output.result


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
    roster: str | None = field(compare=False)
    """Whose students these are, unless each row says so itself."""


@dataclass(frozen=True)
class Manifest:
    release_id: str
    datasets: dict[str, DatasetState]
    parent_id: str | None
    """Where a rollback goes."""
    settings: str
    """A fingerprint of the settings that shape tables."""
    changes: str
    """A fingerprint of what else the release holds: failures, decisions and the tables' definitions."""
    made_by: str = "run"
    event_id: int = 0

    def record(self, workspace: Workspace) -> None:
        workspace.ledger.append("release", **encode(self, workspace))

    def folder(self, workspace: Workspace) -> Path:
        return workspace.releases / self.release_id


def latest_manifest(workspace: Workspace) -> Manifest | None:
    event = workspace.ledger.last("release")
    return _manifest(event, workspace) if event else None


def kept_manifests(workspace: Workspace) -> list[Manifest]:
    """Those whose release has not been pruned, newest first."""
    folders = {folder.name for folder in workspace.releases.glob("*")}
    events = workspace.ledger.events("release")[::-1]
    return [_manifest(e, workspace) for n, e in enumerate(events) if n == 0 or e["release_id"] in folders]


def encode(value: Any, workspace: Workspace) -> Any:
    """JSON with paths relative to the workspace, which may be moved."""
    if isinstance(value, Output):
        return {"path": str(value.path.relative_to(workspace.root))}
    if isinstance(value, Manifest | DatasetState | Source):
        value = vars(value)
    if isinstance(value, dict):
        return {key: encode(inner, workspace) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [encode(inner, workspace) for inner in value]
    return value


def decode_sources(entries: list[dict[str, Any]], workspace: Workspace) -> tuple[Source, ...]:
    outputs: list[Any] = [Output(workspace.root / entry["output"]["path"], LoadedFile) for entry in entries]
    return tuple(Source(**entry | {"output": output}) for entry, output in zip(entries, outputs, strict=True))


def _manifest(event: Event, workspace: Workspace) -> Manifest:
    def outputs(entries: list[dict[str, str]]) -> tuple[Output, ...]:
        return tuple(Output(workspace.root / entry["path"]) for entry in entries)

    datasets = {
        name: DatasetState(
            state["pipeline"],
            decode_sources(state["sources"], workspace),
            outputs(state["outputs"]),
            outputs(state["used"]),
            state["champions"],
            state["run_id"],
            state.get("roster"),
        )
        for name, state in event["datasets"].items()
    }
    kept = {name: event[name] for name in ("release_id", "parent_id", "settings", "event_id")}
    changes, made_by = event.get("changes", ""), event.get("made_by", "run")
    return Manifest(**kept, datasets=datasets, changes=changes, made_by=made_by)
