"""One run while it builds, and each dataset's share of it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import TaskRunner

from tasks.runtime.fingerprint import fingerprint
from tasks.settings import SharedSettings
from warehouse.errors import InputError, TransientError
from warehouse.sources.inbox import InboxFile
from warehouse.store.decisions import ModelLog
from warehouse.store.erasure import Eraser
from warehouse.store.exclusions import Exclusion, exclusions
from warehouse.store.manifest import DatasetState, Source, latest_manifest
from warehouse.store.outputs import Output, dataset_folder
from warehouse.store.status import Finding
from warehouse.store.workspace import Workspace

if TYPE_CHECKING:
    from tasks.registry.client import Registry

RETRY_DELAYS = [1.0, 5.0]

Value = TypeVar("Value")
Progress = Callable[[str, str, float | None], None]
"""Told the dataset, the step and None when it starts, then its seconds when it ends."""


def as_task(name: str, function: Callable[..., Value], description: str | None = None) -> Task[..., Value]:
    """A Prefect task that is tried again after a fault that may pass, and never after bad data."""
    return Task(
        function,
        name=name,
        task_run_name=name,
        description=description,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_may_pass,
    )


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


class HasWork(BaseException):
    """Ends a dataset's rehearsal: see `tasks.runtime.subflow`."""


class Run:
    def __init__(
        self,
        workspace: Workspace,
        run_id: str,
        settings: SharedSettings,
        task_runner: TaskRunner,
        accept_shrink: bool,
        progress: Progress,
    ) -> None:
        self.workspace, self.run_id, self.settings = workspace, run_id, settings
        self.task_runner, self.accept_shrink, self.progress = task_runner, accept_shrink, progress
        self.started: int = workspace.ledger.events("run_started", run_id=run_id)[0]["event_id"]
        self.is_distributed = settings.cluster.scheduler is not None
        self.settings_fingerprint = fingerprint(settings.shaping())
        self.previous, self.exclusions = latest_manifest(workspace), exclusions(workspace)
        self.published = self.previous.datasets if self.previous else {}
        self.known = {name: state.pipeline for name, state in self.published.items()}
        """The pipeline of each dataset that has rows in the store."""
        if restored := {name for name, each in self.exclusions.items() if each.returning} - self.known.keys():
            for event in workspace.ledger.events("release"):
                for name in restored & event["datasets"].keys():
                    self.known[name] = event["datasets"][name]["pipeline"]
        self.eraser, self.models = Eraser(workspace), ModelLog(workspace.ledger)
        self.files: list[InboxFile] = []
        self.pipeline: str | None = None
        """The one that is running."""
        self.datasets: dict[str, DatasetRun] = {}
        self.findings: dict[Finding, None] = {}
        """About files that belong to no dataset."""
        self.outage: InputError | None = None
        """Of the registry. It is waited for once, and not again for each dataset."""
        self._registry: Registry | None = None
        self.new_flags = 0
        self.timings: list[tuple[str, str, float]] = []
        self.lock = RLock()
        """On a cluster datasets run side by side, and one at a time takes a number or uses the registry."""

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

    def refuse(self, error: InputError) -> None:
        """Fail the run over a file that belongs to no dataset."""
        self.findings[Finding("refusal", str(error), pipeline=self.pipeline)] = None

    def open(
        self,
        found: Mapping[str, Sequence[InboxFile]],
        is_private: bool = False,
        among: Callable[[str], bool] = lambda name: True,
        kind: str | None = None,
    ) -> list["DatasetRun"]:
        """These datasets, and those `among` the stored ones of this `kind`, which is usually the pipeline."""
        kind = kind or str(self.pipeline)
        stored = {name for name, pipeline in self.known.items() if pipeline == kind and among(name)}
        opened, absent = [], (stored & self.published.keys()) - found.keys()
        for name in sorted(stored | {name for name, files in found.items() if files}):
            files = found.get(name, ())
            owner = self.datasets[name].pipeline if name in self.datasets else self.known.get(name, kind)
            if owner != kind:
                cause = f"another dataset is already called {name}."
                self.refuse(InputError(files[0].folder, cause, "Rename the folder and run again."))
            elif name not in stored and (twin := self._renamed_from(files, absent)):
                cause = f"it holds the same files as {twin}, which is already published."
                step = f"Give the folder its old name, or type `trilha drop {twin}` to keep the new one."
                self.refuse(InputError(files[0].folder, cause, step))
            else:
                opened.append(self.datasets.setdefault(name, DatasetRun(self, name, kind, files, is_private)))
        return opened

    def _renamed_from(self, files: Sequence[InboxFile], absent: set[str]) -> str | None:
        """The dataset whose folder has left the inbox and come back as these files."""
        checksums = {file.checksum for file in files}
        for name in sorted(absent):
            if {source.checksum for source in self.published[name].sources} == checksums:
                return name
        return None

    @contextmanager
    def timing(self, dataset: str, step: str) -> Iterator[None]:
        started = time.perf_counter()
        self.progress(dataset, step, None)
        yield
        self.timings.append((dataset, step, time.perf_counter() - started))
        self.progress(*self.timings[-1])

    @property
    def registry(self) -> "Registry":
        from tasks.registry.client import Registry

        if self.outage:
            raise self.outage
        self._registry = self._registry or Registry(self.workspace, self.settings.registry, self.models)
        return self._registry


class DatasetRun:
    """One dataset's share of a run. It fails alone, and then keeps its last good tables and champions."""

    def __init__(
        self, run: Run, name: str, pipeline: str, files: Sequence[InboxFile], is_private: bool
    ) -> None:
        self.run, self.name, self.pipeline, self.is_private = run, name, pipeline, is_private
        self.folder = dataset_folder(run.workspace, name, is_private)
        self.published, self.exclusion = run.published.get(name), run.exclusions.get(name, Exclusion())
        self.stored = self.published.sources if self.published else ()
        known = (*self.stored, *self.exclusion.withdrawn, *self.exclusion.returning)
        self.files = [_as_first_filed(file, known) for file in files]
        self.has_new_files = bool({file.identity for file in self.files} - {s.identity for s in known})
        self.sources: list[Source] = []
        self.roster: str | None = None
        # Dicts, as ordered sets.
        self.staged: dict[Output, None] = {}
        self.used: dict[Output, None] = {}
        self.findings: dict[Finding, None] = {}
        self.champions: dict[str, int] = {}
        self.promotions: dict[str, int] = {}
        """Versions that become champions if, and when, the dataset publishes."""
        self.obstacle: InputError | None = None
        """Found before its turn, as when one of its files is too damaged to read."""
        self.failed_check: Output | None = None
        self.has_failed = self.is_rehearsal = self.is_relied_on = False

    @property
    def is_due(self) -> bool:
        """Not failed, and not held back by a drop or a rollback."""
        if self.has_failed or self.exclusion.is_dropped:
            return False
        if self.has_new_files or self.exclusion.returning:
            return True
        return bool(self.stored) and self.exclusion.settings != self.run.settings_fingerprint

    @cached_property
    def number(self) -> int:
        """Fixed for the dataset's life: the high half of its `student_key`."""
        ledger = self.run.workspace.ledger
        with self.run.lock:
            if not ledger.events("dataset", dataset=self.name):
                ledger.append("dataset", dataset=self.name)
            return 1 + [event["dataset"] for event in ledger.events("dataset")].index(self.name)

    def require_flow(self) -> None:
        """Call before doing any work."""
        if self.is_rehearsal:
            raise HasWork

    def registry_task(self, name: str, function: Callable[..., Value], *arguments: Any) -> Value:
        """Use the registry: `function(self, *arguments)`, as a task in this process once there is a flow."""
        if self.is_rehearsal:
            return function(self, *arguments)
        try:
            return as_task(name, function)(self, *arguments)
        except TransientError as error:
            self.run.outage = InputError(*error.args)
            raise

    def say(self, text: str, loud: bool = False) -> None:
        """A line for the run's summary and `trilha status`. Counts only, never a student."""
        self._find("warning" if loud else "note", text, self.is_private)

    def refuse(self, error: InputError) -> None:
        """Fail the run over one file, and go on with the others."""
        self._find("refusal", str(error))

    def fail(self, error: InputError) -> None:
        left = "stays as it was last published" if self.published else "is not published"
        text = f"{error.where}: {error.cause}\nNothing changed: {self.name} {left}.\n{error.next_step}"
        self._find("failure", text)
        self.has_failed = True

    @property
    def loaded(self) -> list[Output]:
        """What its files were read into."""
        return [source.output for source in self.sources]

    @property
    def errors(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.fails_the_run]

    def state(self) -> DatasetState | None:
        """What it has to publish, if it ran to its end."""
        if self.has_failed or not self.staged:
            return None
        state = DatasetState(
            self.pipeline,
            tuple(self.sources),
            tuple(self.staged),
            tuple(self.used),
            self.champions,
            self.run.run_id,
            self.roster,
        )
        if self.published and state == self.published:
            return replace(state, run_id=self.published.run_id)
        return state

    def _find(self, kind: Any, text: str, is_private: bool = False) -> None:
        self.findings[Finding(kind, text, self.name, self.run.pipeline, is_private)] = None


def _as_first_filed(file: InboxFile, known: Sequence[Source]) -> InboxFile:
    """Content that was loaded before is the same source, whichever of the dataset's folders it is in now."""
    content = file.identity.removeprefix(file.folder)
    folders = [source.identity.removesuffix(content) for source in known if source.identity.endswith(content)]
    return file if not folders or file.folder in folders else replace(file, folder=folders[0])
