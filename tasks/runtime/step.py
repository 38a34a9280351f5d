"""A step is a Prefect task whose result is a folder in the store. It runs only when that is missing."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from tasks.runtime.context import StepContext
from tasks.runtime.fingerprint import code_fingerprint, fingerprint
from tasks.runtime.run import DatasetRun, as_task
from warehouse.errors import InputError, explain
from warehouse.sources.inbox import InboxFile
from warehouse.store.outputs import Output

P = ParamSpec("P")
Result = TypeVar("Result")
Part = TypeVar("Part")

_submitting = threading.Lock()  # The first submission connects to the cluster.


class Step(Generic[P, Result]):
    """Turns `f(context, *inputs) -> Result` into `f(dataset, *inputs) -> Output[Result]`."""

    def __init__(self, function: Callable[Concatenate[StepContext, P], Result]) -> None:
        self.function, self.name = function, function.__name__
        self.__module__, self.__doc__ = function.__module__, function.__doc__
        self.result_type = function.__annotations__.get("return", Any)

    def __reduce__(self) -> str:
        return self.name

    def __call__(self, dataset: DatasetRun, *arguments: P.args, **keywords: P.kwargs) -> Output[Result]:
        if keywords:
            raise TypeError("a step takes its arguments by position")
        return self.map(dataset, [arguments])[0]

    def has_run(self, dataset: DatasetRun, *arguments: Any) -> bool:
        return Job(self, dataset, arguments).output.exists

    def map(self, dataset: DatasetRun, calls: Iterable[Sequence[Any]]) -> list[Output[Result]]:
        """One output for each tuple of arguments. Those not yet in the store are made side by side."""
        outputs = []
        for outcome in self.try_each(dataset, calls):
            if isinstance(outcome, InputError):
                raise outcome
            outputs.append(outcome)
        return outputs

    def try_each(
        self, dataset: DatasetRun, calls: Iterable[Sequence[Any]]
    ) -> list[Output[Result] | InputError]:
        jobs = [Job(self, dataset, arguments) for arguments in calls]
        outcomes: dict[Output, Output[Result] | InputError] = {job.output: job.output for job in jobs}
        if due := {job.output: job for job in jobs if not job.output.exists or job.error}:
            dataset.require_flow()
            with dataset.run.timing(dataset.name, self.name):
                outcomes |= zip(due, self._run(dataset, list(due.values())), strict=True)
        for output in filter(lambda output: output.exists, outcomes):
            dataset.used[output] = None
            for text, loud in output.record["notes"]:
                dataset.say(text, loud)
        return [outcomes[job.output] for job in jobs]

    def _run(self, dataset: DatasetRun, jobs: list["Job"]) -> list[Output[Result] | InputError]:
        task = as_task(self.name, _run_job, self.__doc__)
        if len(jobs) == 1 and not dataset.run.is_distributed:
            ends: list[Any] = [task(jobs[0], jobs[0].inputs, return_state=True)]
        else:
            with _submitting:
                ends = [task.submit(job, job.inputs) for job in jobs]
            # All of them end before any error is raised: none may write after the run has moved on.
            for future in ends:
                future.wait()
        results = [end.result(raise_on_failure=False) for end in ends]
        for interruption in (each for each in results if not isinstance(each, Output | Exception)):
            raise interruption
        return [explain(each, dataset.name) if isinstance(each, Exception) else each for each in results]


step = Step


class Job:
    """One call of a step. It holds paths and settings only, so that it can travel to a worker."""

    def __init__(self, step: Step, dataset: DatasetRun, arguments: Sequence[Any]) -> None:
        self.step, self.arguments = step, tuple(arguments)
        self.dataset, self.number = dataset.name, dataset.number
        digest = fingerprint([code_fingerprint(step.function), dataset.name, self.arguments])
        self.output: Output = Output(dataset.folder / f"{step.name}-{digest}", step.result_type)

    @property
    def inputs(self) -> list[Output]:
        return list(_find(Output, self.arguments))

    @property
    def error(self) -> InputError | None:
        return InputError(*stored) if (stored := self.output.record.get("error")) else None

    def make(self) -> None:
        os.umask(0o077)
        files = list(_find(InboxFile, self.arguments))
        for file in files:
            file.require_settled()
        context = StepContext(self.output.path, self.dataset, self.number)
        try:
            try:
                result = self.step.function(context, *self.arguments)
            finally:
                # Rows read from a file that changed meanwhile must not be kept under its earlier checksum.
                for file in filter(lambda file: file.has_changed, files):
                    file.require_settled()
            context.commit(
                facts=json.loads(json.dumps(result, default=plain)),
                notes=context.notes,
                inputs=[output.path.name for output in self.inputs],
                error=context.error and context.error.args,
            )
        finally:
            context.discard()


def _run_job(job: Job, inputs: list[Output]) -> Output:
    """Prefect draws its arrows from the tasks that returned `inputs`."""
    try:
        if not job.output.exists:
            job.make()
        failure = job.error
    except Exception as error:
        failure = explain(error, f"{job.dataset}, step {job.step.name}", job.output.is_private)
    if failure:
        # Raised out here, so that Prefect can reach no error that quotes a row.
        raise failure from None
    return job.output


def plain(value: Any) -> Any:
    if is_dataclass(value):
        return vars(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else np.asarray(value).tolist()


def _find(kind: type[Part], value: Any) -> Iterator[Part]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _find(kind, inner)
    elif is_dataclass(value) and not isinstance(value, Output):
        yield from _find(kind, [getattr(value, field.name) for field in fields(value)])
