"""The workspace's folders, its format version and its one writer."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from warehouse.errors import InputError
from warehouse.store.ledger import Ledger

FORMAT_VERSION = 2
BASE_RECORD = "base/contents.json"  # which outputs the base file beside it holds; see `assembly`


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def settings_file(self) -> Path:
        return self.root / "trilha.toml"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def private(self) -> Path:
        return self.store / "private"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def current(self) -> Path:
        return self.root / "current"

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.store / "ledger.db")

    @property
    def private_ledger(self) -> Ledger:
        """Flags and reviews: events about one student, which `forget` may delete."""
        return Ledger(self.private / "ledger.db")

    @property
    def is_ours(self) -> bool:
        """False for an analyst's or a counsellor's account, which can read only its part of a release."""
        return os.access(self.store, os.R_OK) or not self.store.exists()

    def area(self, private: bool) -> Path:
        return self.private if private else self.store

    def database(self, restricted: bool = False) -> Path:
        """The current release's file, by its real path, so that a later swap does not move it."""
        if not self.current.exists():
            raise InputError(
                str(self.root),
                "nothing has been published here.",
                "Put files in the inbox and type `trilha run`, or name another folder with --workspace.",
            )
        file = self.current.resolve() / database_name(restricted)
        if not os.access(file, os.R_OK):
            group = "counsellors_group" if restricted else "analysts_group"
            step = f"Ask the workspace's owner to add it to the group that releases.{group} names."
            raise InputError(file.name, "this account may not read it.", step)
        return file

    def require(self) -> None:
        if not (self.inbox.is_dir() or self.store.is_dir()):
            raise InputError(
                str(self.root),
                "this is not a workspace: it has no inbox.",
                "Type `trilha init` to make one, or name another folder with --workspace.",
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer, and make nothing that another account could read."""
        self.require()
        os.umask(0o077)
        if not self.store.exists():
            self.root.chmod(0o700)
        self.private.mkdir(parents=True, exist_ok=True)
        # The short wait outlasts a `trilha status` that is looking at the lock.
        lock = FileLock(self.store / "writer.lock", timeout=0.5, mode=0o600)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                str(self.root), "another run or command is writing here.", "Try again when it has finished."
            ) from None
        try:
            self._check_format()
            yield
        finally:
            lock.release()

    def is_being_written(self) -> bool:
        try:
            with FileLock(self.store / "writer.lock", timeout=0, mode=0o600):
                return False
        except Timeout:
            return True

    def _check_format(self) -> None:
        marker = self.store / "format.json"
        version = json.loads(marker.read_text())["version"] if marker.exists() else 0
        if version > FORMAT_VERSION:
            raise InputError(
                str(self.root),
                f"the workspace has format {version}, and this Trilha knows formats up to {FORMAT_VERSION}.",
                "Upgrade Trilha. Nothing was changed.",
            )
        if version < 2:
            _migrate_to_2(self.ledger)
            write_json(marker, {"version": FORMAT_VERSION})


def _migrate_to_2(ledger: Ledger) -> None:
    """Format 1 left two things unsaid: any release completed a restore, and aliases moved at once."""
    released = ledger.last("release")
    restores = {event["dataset"]: event["event_id"] for event in ledger.events("restore")}
    done = [dataset for dataset, at in restores.items() if released and at < released["event_id"]]
    ledger.extend("restored", [{"dataset": dataset, "sources": []} for dataset in done])
    ledger.append("aliases_moved")


def database_name(restricted: bool) -> str:
    return "restricted.duckdb" if restricted else "warehouse.duckdb"


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1))


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step. Whoever could read the old one can read the new."""
    draft = path.with_name(path.name + ".draft")
    draft.unlink(missing_ok=True)
    draft.write_text(text, encoding="utf-8")
    if path.exists():
        os.chown(draft, -1, path.stat().st_gid)
        draft.chmod(path.stat().st_mode)
    flush(draft)
    draft.replace(path)


def flush(path: Path) -> None:
    """Put a file, or a folder and all in it, on the disk, so that a power cut cannot empty it."""
    for entry in (*path.rglob("*"), path):
        descriptor = os.open(entry, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
