"""One run while it builds: the inbox, the last release, and a scope for each dataset."""

import errno
import json
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from tasks.settings import RegistrySettings
from warehouse.errors import InputError
from warehouse.sources.inbox import InboxFile, list_inbox
from warehouse.store.exclusions import Hold, holds
from warehouse.store.manifest import DatasetState, Source, latest_manifest
from warehouse.store.outputs import Output
from warehouse.store.workspace import INBOX_FOLDERS, Workspace, write_json

if TYPE_CHECKING:
    from tasks.registry.client import Registry

DATASETS_AT_ONCE = 32

Progress = Callable[[str, str, float | None], None]
"""Told the dataset, the step and None when it starts, then its seconds when it ends."""


@dataclass(frozen=True)
class Note:
    dataset: str
    text: str
    is_loud: bool = False


class Build:
    def __init__(
        self,
        workspace: Workspace,
        run_id: str,
        settings_fingerprint: str,
        registry_settings: RegistrySettings,
        accept_shrink: bool = False,
        is_distributed: bool = False,
        progress: Progress = lambda dataset, step, seconds: None,
    ) -> None:
        self.workspace, self.run_id, self.progress = workspace, run_id, progress
        self.accept_shrink, self.is_distributed = accept_shrink, is_distributed
        self.settings_fingerprint, self.registry_settings = settings_fingerprint, registry_settings
        self.previous = latest_manifest(workspace)
        self.holds = holds(workspace)
        published = self.previous.datasets if self.previous else {}
        self.before = {n: state for n, state in published.items() if not self.holds.get(n, Hold()).is_dropped}
        self.files, self.refusals = list_inbox(workspace)
        self.scopes: dict[str, Scope] = {}
        self.registry_lock = RLock()
        """Held while a dataset uses the registry."""
        self.notes: list[Note] = []
        self.counts: dict[str, int] = {}
        self.timings: list[tuple[str, str, float]] = []
        for file in self.files:
            if not file.name.startswith(tuple(f"inbox/{folder}/" for folder in INBOX_FOLDERS)):
                step = f"Move it into one of: {', '.join(INBOX_FOLDERS)}."
                self.refuse(InputError(file.name, "no pipeline reads this folder.", step))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Prefect sends a flow's parameters to a worker with each task. Of this one it gets the run's id."""
        return str, (self.run_id,)

    def inbox(self, folder: str) -> list[InboxFile]:
        """The files at any depth under `inbox/FOLDER/`."""
        return [file for file in self.files if file.name.startswith(f"inbox/{folder}/")]

    def subfolders(self, folder: str) -> dict[str, list[InboxFile]]:
        """The files of each `inbox/FOLDER/NAME/`, by NAME."""
        found: dict[str, list[InboxFile]] = {}
        for file in self.inbox(folder):
            name, is_inside, _ = file.name.removeprefix(f"inbox/{folder}/").partition("/")
            if is_inside:
                found.setdefault(name, []).append(file)
            else:
                step = f"Move it into inbox/{folder}/NAME/, where NAME names the dataset."
                self.refuse(InputError(file.name, "the file is in no dataset's folder.", step))
        return found

    def recognise(self, file: InboxFile, look: Callable[[InboxFile], Any]) -> Any:
        """What `look` finds in a file, as JSON, remembered by its content. A refused file gives None."""
        cache = self.workspace.store / "recognised.json"
        known = json.loads(cache.read_text()) if cache.exists() else {}
        key = f"{version('trilha')}:{file.name}:{file.checksum}"
        if key not in known:
            try:
                file.require_settled()
                known[key] = look(file)
            except Exception as error:
                self.refuse(explain(error, file.name, private=True))
                return None
            write_json(cache, known)
        return json.loads(json.dumps(known[key]))

    def refuse(self, refusal: InputError) -> None:
        """Fail the run over a file that belongs to no dataset."""
        self.refusals.append(refusal)

    def open(
        self, pipeline: str, found: Mapping[str, Sequence[InboxFile]], private: bool = False
    ) -> list["Scope"]:
        """A scope for each dataset that has files, in the inbox or in the store, and is not held back."""
        stored = {name for name, state in self.before.items() if state.pipeline == pipeline}
        opened = []
        for name in sorted(stored | {name for name, files in found.items() if files}):
            hold = self.holds.get(name, Hold())
            withdrawn = {source.identity for source in hold.withdrawn}
            files = [file for file in found.get(name, ()) if file.identity not in withdrawn]
            if name in self.scopes or (name in self.before and name not in stored):
                cause = f"another dataset is already called {name}."
                self.refuse(InputError(found[name][0].folder, cause, "Rename the folder and run again."))
                continue
            if name not in stored and (twin := self._renamed_from(files, stored - set(found))):
                cause = f"it holds the same files as {twin}, which is already published."
                step = f"Give the folder its old name, or type `trilha drop {twin}` to keep the new one."
                self.refuse(InputError(files[0].folder, cause, step))
                continue
            scope = Scope(self, name, pipeline, files, private, hold)
            is_held = hold.is_dropped or (hold.settings == self.settings_fingerprint and not scope.has_news)
            if is_held or len(files) < len(found.get(name, ())):
                cause = "Dropped" if hold.is_dropped else "Rolled back"
                scope.say(f"{cause}, and kept so. `trilha restore {name}` lifts that.")
            if not is_held and (files or scope.sources):
                self.scopes[name] = scope
                opened.append(scope)
        return opened

    def _renamed_from(self, files: Sequence[InboxFile], absent: set[str]) -> str | None:
        """The dataset whose folder has left the inbox and come back as these files."""
        checksums = {file.checksum for file in files}
        twins = (
            name for name in sorted(absent) if {s.checksum for s in self.before[name].sources} == checksums
        )
        return next(twins, None) if files else None

    def each(self, scopes: Iterable["Scope"], work: Callable[["Scope"], object]) -> None:
        """Attempt `work` on each dataset that is sound so far: in turn here, side by side on a cluster."""

        def attempt(scope: Scope) -> None:
            with scope.attempt():
                work(scope)

        sound = [scope for scope in scopes if not scope.failure]
        if not self.is_distributed:
            for scope in sound:
                attempt(scope)
            return
        with ThreadPoolExecutor(DATASETS_AT_ONCE) as pool:
            for scope in sound:
                # Prefect finds the flow's task runner in the context.
                pool.submit(copy_context().run, attempt, scope)

    def abandon(self, pipeline: str, error: Exception) -> None:
        """An error outside any dataset's attempt leaves every dataset of its pipeline unfinished."""
        refusal = explain(error, f"the {pipeline} pipeline", private=True)
        unfinished = [scope for scope in self.scopes.values() if scope.pipeline == pipeline]
        for scope in unfinished:
            scope.fail(refusal)
        if not unfinished:
            self.refuse(refusal)

    @contextmanager
    def timing(self, dataset: str, step: str) -> Iterator[None]:
        started = time.perf_counter()
        self.progress(dataset, step, None)
        yield
        seconds = time.perf_counter() - started
        self.timings.append((dataset, step, seconds))
        self.progress(dataset, step, seconds)

    @property
    def arriving_bytes(self) -> int:
        """The size of the files that the store does not hold yet."""
        stored = {source.checksum for state in self.before.values() for source in state.sources}
        return sum(file.signature[0] for file in self.files if file.checksum not in stored)

    def states(self) -> dict[str, DatasetState]:
        """Each dataset as it would be published now: tonight's if sound so far, else its last good one."""
        tonight = {
            name: scope.state() for name, scope in self.scopes.items() if scope.outputs and not scope.failure
        }
        return dict(sorted({**self.before, **tonight}.items()))

    def failures(self) -> list[str]:
        return [*map(str, self.refusals), *(s.failure for s in self.scopes.values() if s.failure)]

    @cached_property
    def registry(self) -> "Registry":
        from tasks.registry.client import Registry

        return Registry(self.workspace, self.registry_settings)


class Scope:
    """One dataset's share of a run. It fails alone."""

    def __init__(
        self, build: Build, dataset: str, pipeline: str, files: list[InboxFile], private: bool, hold: Hold
    ) -> None:
        self.build, self.dataset, self.pipeline, self.files, self.private = (
            build,
            dataset,
            pipeline,
            files,
            private,
        )
        self.before = build.before.get(dataset)
        self.sources: list[Source] = list(self.before.sources) if self.before else []
        self.readmitted = hold.readmitted
        self.outputs: list[Output] = []
        self.used: list[Output] = []
        self.champions: dict[str, int] = {}
        self.failed_checks: list[Output] = []
        self.failure: str | None = None

    @property
    def has_news(self) -> bool:
        return not {file.identity for file in self.files} <= {source.identity for source in self.sources}

    @cached_property
    def number(self) -> int:
        """Fixed for the dataset's life: the high half of its `student_key`."""
        ledger = self.build.workspace.ledger
        if not any(event["dataset"] == self.dataset for event in ledger.events("dataset")):
            ledger.append("dataset", dataset=self.dataset)
        return 1 + [event["dataset"] for event in ledger.events("dataset")].index(self.dataset)

    def publish(self, *outputs: Output) -> None:
        """Put these outputs' declared tables in the release, unless the dataset fails later."""
        self.outputs += [output for output in dict.fromkeys(outputs) if output not in self.outputs]

    def say(self, text: str, loud: bool = False) -> None:
        """A line for the run's summary and `trilha status`. Counts only, never a student."""
        note = Note(self.dataset, text, loud)
        if note not in self.build.notes:
            self.build.notes.append(note)

    def state(self) -> DatasetState:
        state = DatasetState(
            self.pipeline,
            tuple(self.sources),
            tuple(self.outputs),
            tuple(dict.fromkeys(self.used)),
            self.champions,
            self.build.run_id,
        )
        return replace(state, run_id=self.before.run_id) if self.before and state == self.before else state

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """An error inside fails this dataset, which keeps its last good tables."""
        try:
            yield
        except Exception as error:
            self.fail(explain(error, self.dataset, self.private))

    def fail(self, refusal: InputError) -> None:
        left = "stays as it was last published" if self.before else "is not published"
        lines = (
            f"{refusal.where}: {refusal.cause}",
            f"Nothing changed: {self.dataset} {left}.",
            refusal.next_step,
        )
        self.failure = self.failure or "\n".join(lines)


def explain(error: Exception, where: str, private: bool) -> InputError:
    """Any error as a message. Libraries quote values, so a private error shows only its place."""
    if isinstance(error, InputError):
        return error
    # DuckDB and SQLite say so only in words.
    is_full = any(words in str(error) for words in ("No space left", "disk is full"))
    if is_full or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return InputError(where, "the disk is full.", "Free some space and run again.")
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    trail = " > ".join(f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    detail = "" if private else f": {error}"
    return InputError(
        where,
        f"{type(error).__name__}{detail} (at {trail}).",
        "Run again. If it fails the same way, report this message as a fault in Trilha.",
    )
