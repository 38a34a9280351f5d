"""The files in the inbox: which there are, their checksums, and whether they have finished arriving."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import psutil

from warehouse.errors import InputError, unreadable
from warehouse.store.workspace import Workspace, write_json

SETTLE_SECONDS = 1.0
STRAY_PREFIXES = (".", "~$", "__macosx")
STRAY_NAMES = ("thumbs.db", "desktop.ini", "icon\r")
STRAY_SUFFIXES = (
    "~",
    ".tmp",
    ".bak",
    ".swp",
    ".part",
    ".partial",
    ".crdownload",
    ".filepart",
    ":zone.identifier",
)
DOCUMENTS = (".md", ".pdf", ".doc", ".docx", ".odt", ".png", ".jpg", ".jpeg", "readme", "readme.txt")

Signature = tuple[int, int, int, int]


@dataclass(frozen=True)
class InboxFile:
    path: Path
    name: str
    """As shown to people: `inbox/enem/microdados.zip`, with `/MEMBER` after it for a zip's member."""
    checksum: str
    signature: Signature
    folder: str
    """The one that its content first came in, which for students' texts names the roster."""
    member: str | None = None

    @property
    def identity(self) -> str:
        """Equal for the same content, whatever the file is called and wherever in its dataset it is moved."""
        return f"{self.folder}:{self.checksum}:{self.member or ''}"

    @property
    def has_changed(self) -> bool:
        return not self.path.exists() or _signature(self.path) != self.signature

    def inside(self, member: str | None) -> "InboxFile":
        return replace(self, name=f"{self.name}/{member}", member=member) if member else self

    def require_settled(self) -> None:
        """Refuse a file that has changed since it was listed, or that some program is writing."""
        time.sleep(min(SETTLE_SECONDS, max(0.0, self.signature[1] / 1e9 + SETTLE_SECONDS - time.time())))
        if self.has_changed or _is_being_written(self.path):
            raise InputError(
                self.name, "the file is still being written.", "Run again when the copy has finished."
            )


def is_stray(name: str) -> bool:
    """Left by an editor, a browser or an operating system, or meant for people to read."""
    name = name.lower()
    return name.startswith(STRAY_PREFIXES) or name in STRAY_NAMES or name.endswith(STRAY_SUFFIXES + DOCUMENTS)


def list_inbox(workspace: Workspace) -> tuple[list[InboxFile], list[InputError]]:
    """Every file, and an error for each that cannot be opened. An untouched file is not hashed again."""
    cache = workspace.store / "checksums.json"
    known = json.loads(cache.read_text()) if cache.exists() else {}
    files, errors = [], []

    def refuse(error: OSError) -> None:
        name = os.path.relpath(error.filename, workspace.root)
        errors.append(unreadable(name, error))

    for path in _walk(workspace.inbox, refuse) if workspace.inbox.exists() else ():
        # A name that is not UTF-8 could be neither shown nor stored.
        name = os.fsencode(path.relative_to(workspace.root)).decode(errors="replace")
        try:
            signature = _signature(path)
            digest = known.get(str(signature)) or checksum(path)
            files.append(InboxFile(path, name, digest, signature, str(PurePosixPath(name).parent)))
        except OSError as error:
            error.filename = path
            refuse(error)
    write_json(cache, {str(file.signature): file.checksum for file in files})
    return files, errors


def _walk(inbox: Path, refuse: Callable[[OSError], None]) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(inbox, onerror=refuse, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.lower().startswith(STRAY_PREFIXES))
        paths = (Path(folder, name) for name in sorted(names) if not is_stray(name))
        yield from (path for path in paths if not path.is_fifo())


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _signature(path: Path) -> Signature:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _is_being_written(path: Path) -> bool:
    real = str(path.resolve())
    return any(
        file.path == real and getattr(file, "mode", "r") != "r"
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
    )
