"""Build a release in private, then switch `current` to it in one step."""

import grp
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from warehouse.errors import InputError
from warehouse.store.assembly import assemble
from warehouse.store.exclusions import exclusions
from warehouse.store.manifest import Manifest, kept_manifests
from warehouse.store.outputs import remove, sweep
from warehouse.store.status import STATUS_FILE
from warehouse.store.workspace import Workspace, database_name, flush

# A release, and the base that it is copied from, each take about as much as the Parquet behind them.
SPACE_PER_STORED_BYTE = 3
SPARE_BYTES = 50_000_000


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def require_space(workspace: Workspace, needed: int) -> None:
    free = shutil.disk_usage(workspace.store).free
    needed += SPARE_BYTES
    if free < needed:
        raise InputError(
            str(workspace.root),
            f"the disk has {free / 1e6:,.0f} MB free, and this needs about {needed / 1e6:,.0f} MB.",
            "Free some space and run again. The last release is as it was.",
        )


def build_release(workspace: Workspace, manifest: Manifest, add_reports: Callable[[Path], None]) -> None:
    """Make the manifest's folder, or make it again. Nobody else can enter it until it is whole."""
    stored = sum(output.size for state in manifest.datasets.values() for output in state.outputs)
    require_space(workspace, SPACE_PER_STORED_BYTE * stored)
    draft, folder = workspace.releases / "draft", manifest.folder(workspace)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        assemble(workspace, manifest, draft)
        # A release that is being made again keeps its report.
        if not folder.exists():
            add_reports(draft)
        flush(draft)
        if not folder.exists():
            draft.rename(folder)
        for restricted in (False, True):
            if (made := draft / database_name(restricted)).exists():
                made.replace(folder / made.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def rebuild_restricted(workspace: Workspace, manifest: Manifest) -> None:
    """After texts have been erased from the store. A DELETE would leave them in the file's free blocks."""
    with tempfile.TemporaryDirectory(dir=workspace.releases) as draft:
        assemble(workspace, manifest, Path(draft), files=[True])
        flush(made := Path(draft, database_name(restricted=True)))
        made.replace(manifest.folder(workspace) / made.name)


def switch(workspace: Workspace, manifest: Manifest) -> None:
    link = workspace.root / ".next"
    link.unlink(missing_ok=True)
    link.symlink_to(manifest.folder(workspace).relative_to(workspace.root))
    if workspace.current.is_dir() and not workspace.current.is_symlink():
        # A copy that followed links left a folder in the link's place.
        shutil.rmtree(workspace.current)
    link.replace(workspace.current)


def prune(workspace: Workspace, keep: int, in_use: set[Path]) -> None:
    """Delete old releases, then whatever in the store neither the others nor `in_use` need."""
    manifests = kept_manifests(workspace)
    kept = manifests[:keep]
    # However many releases have told only of failures since, a rollback must have somewhere to go.
    kept += [m for m in manifests[keep:] if m.release_id == manifests[0].parent_id]
    for folder in set(workspace.releases.glob("*")) - {manifest.folder(workspace) for manifest in kept}:
        remove(folder)
    states = [state for manifest in kept for state in manifest.datasets.values()]
    sources = [source for state in states for source in state.sources]
    sources += [s for each in exclusions(workspace).values() for s in (*each.withdrawn, *each.returning)]
    outputs = [output for state in states for output in (*state.used, *state.outputs)]
    sweep(workspace, in_use | {output.path for output in (*outputs, *(source.output for source in sources))})


def group_id(name: str | None) -> int | None:
    try:
        return grp.getgrnam(name).gr_gid if name else None
    except KeyError:
        raise InputError(
            "trilha.toml", f"this machine has no group {name}.", "Create it, or mend the name."
        ) from None


def grant(workspace: Workspace, analysts: str | None, counsellors: str | None) -> None:
    """Let each group read its own files and nothing else. Others may pass through, but list nothing."""
    passage = 0o711 if analysts or counsellors else 0o700
    for entry in workspace.root.iterdir():
        if entry.name.startswith(("inbox", "store", "mlflow.db", "trilha.toml")) and passage != 0o700:
            entry.chmod(entry.stat().st_mode & 0o700)
    for release in workspace.releases.glob("*"):
        for entry in release.rglob("*"):
            is_restricted = entry.parent == release and entry.name in (database_name(True), STATUS_FILE)
            group = group_id(counsellors if is_restricted else analysts)
            if group is not None:
                _give(entry, group)
            entry.chmod((0o750 if entry.is_dir() else 0o440) & (0o700 if group is None else 0o770))
        release.chmod(passage)
    for folder in (workspace.releases, workspace.root):
        if folder.exists():
            folder.chmod(passage)


def _give(entry: Path, group: int) -> None:
    try:
        os.chown(entry, -1, group)
    except PermissionError:
        name = grp.getgrgid(group).gr_name
        raise InputError(
            "trilha.toml", f"this account is not in the group {name}.", "Add it, and run again."
        ) from None
