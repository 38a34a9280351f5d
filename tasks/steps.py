"""A step is a Prefect task whose result is a folder in the store. It runs only when its inputs are new."""

import errno
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec

import duckdb
import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE
from pydantic import BaseModel

from tasks.build import Scope, explain
from warehouse.errors import InputError
from warehouse.sources.inbox import InboxFile
from warehouse.store.manifest import Source
from warehouse.store.outputs import Draft, Facts, Output, dataset_folder
from warehouse.store.views import query

P = ParamSpec("P")

PASSING_ERRNOS = (errno.EIO, errno.ESTALE, errno.EAGAIN, errno.EBUSY, errno.ETIMEDOUT, errno.ECONNRESET)
RETRY_DELAYS = [1.0, 5.0]
BRACES = str.maketrans("{}", "()")  # Prefect reads a run's name as a template.

_submitting = threading.Lock()  # The first submission connects to the cluster.


class Work(Draft):
    """What a step is given: its folder, and its dataset's name and number."""

    def __init__(self, job: "Job") -> None:
        super().__init__(job.target, job.private)
        self.dataset, self.number, self.fingerprint = job.dataset, job.number, Output(job.target).fingerprint
        self.notes: list[tuple[str, bool]] = []

    def sql(self, sql: str, *outputs: Output, parameters: Any = None) -> duckdb.DuckDBPyRelation:
        """A query that names declared tables and views, over these outputs."""
        return query(self.connection, sql, outputs, parameters)

    def say(self, text: str, loud: bool = False) -> None:
        """As `Scope.say`, on every night that uses this output."""
        self.notes.append((text, loud))


class Job:
    """One call of a step. It holds paths and settings only, so that it can travel to a worker."""

    def __init__(self, step: "Step", scope: Scope, arguments: Sequence[Any]) -> None:
        self.step, self.arguments = step, tuple(arguments)
        self.dataset, self.number, self.private = scope.dataset, scope.number, scope.private
        name = f"{step.name}-{fingerprint([step.version, scope.dataset, self.arguments])}"
        self.target = dataset_folder(scope.build.workspace, scope.dataset, scope.private) / name

    def run(self) -> None:
        os.umask(0o077)
        started, work = time.perf_counter(), Work(self)
        try:
            facts = self.step.function(work, *self.arguments) or {}
            work.commit(
                facts=json.loads(json.dumps(facts, default=lambda number: np.asarray(number).tolist())),
                notes=work.notes,
                inputs=[output.path.name for output in _outputs_in(self.arguments)],
                seconds=time.perf_counter() - started,
            )
            return
        except Exception as error:
            failure: Exception = explain(error, f"{self.dataset}, step {self.step.name}", self.private)
            if isinstance(error, OSError) and error.errno in PASSING_ERRNOS:
                failure = OSError(error.errno, os.strerror(error.errno))
        finally:
            work.discard()
        # Raised out here, so that Prefect can reach no error that quotes a row.
        raise failure from None


def is_passing(_task: Any, _run: Any, state: Any) -> bool:
    """Prefect's retry condition: bad data is not retried."""
    return not isinstance(state.result(raise_on_failure=False), InputError)


@task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=RETRY_DELAYS, retry_condition_fn=is_passing)
def run_job(job: Job) -> None:
    job.run()


class Step(Generic[P]):
    def __init__(self, function: Callable[Concatenate[Work, P], Facts | None], version: int) -> None:
        self.function, self.version, self.name = function, version, function.__name__
        self.__module__, self.__doc__ = function.__module__, function.__doc__

    def __reduce__(self) -> str:
        return self.name

    def __call__(self, scope: Scope, *arguments: P.args, **keywords: P.kwargs) -> Output:
        if keywords:
            raise TypeError("a step takes its arguments by position")
        return self.map(scope, [arguments])[0]

    def map(self, scope: Scope, calls: Iterable[Sequence[Any]]) -> list[Output]:
        """One output for each tuple of arguments. Those not yet in the store are made side by side."""
        jobs = [Job(self, scope, arguments) for arguments in calls]
        outputs = [Output(job.target) for job in jobs]
        scope.used += outputs
        if missing := {job.target: job for job in jobs if not Output(job.target).exists}:
            with scope.build.timing(scope.dataset, self.name):
                self._run(scope, list(missing.values()))
        for output in outputs:
            for text, loud in output.record["notes"]:
                scope.say(text, loud)
        return outputs

    def _run(self, scope: Scope, jobs: list[Job]) -> None:
        named = run_job.with_options(
            name=self.name, task_run_name=f"{scope.dataset} {self.name}".translate(BRACES)
        )
        if len(jobs) == 1 and not scope.build.is_distributed:
            named(jobs[0])
        else:
            with _submitting:
                futures = [named.submit(job) for job in jobs]
            # All of them end before any error is raised: none may write after the run has moved on.
            for future in futures:
                future.wait()
            for future in futures:
                future.result()


def step(version: int) -> Callable[[Callable[Concatenate[Work, P], Facts | None]], Step[P]]:
    """Turn `f(work, *inputs)` into `f(scope, *inputs) -> Output`. Raise `version` when its result changes."""
    return lambda function: Step(function, version)


def on_one_core(function: Callable[P, Facts | None]) -> Callable[P, Facts | None]:
    """For a step that uses torch and is mapped over shards, which already keep every core busy."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> Facts | None:
        from models.device import one_thread

        with one_thread():
            return function(*arguments, **keywords)

    return limited


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_content, sort_keys=True).encode()).hexdigest()[:20]


def _content(value: Any) -> Any:
    """What about an argument can change a result: never a path, nor a file's name."""
    if isinstance(value, Output):
        return value.path.name
    if isinstance(value, InboxFile | Source):
        return value.identity if isinstance(value, InboxFile) else value.output
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    raise TypeError(f"a step cannot take a {type(value).__name__}")


def _outputs_in(value: Any) -> Iterator[Output]:
    if isinstance(value, Output):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _outputs_in(inner)
    elif is_dataclass(value):
        yield from _outputs_in([getattr(value, field.name) for field in fields(value)])
