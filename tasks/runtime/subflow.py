"""A function of one dataset as a Prefect subflow named after it, which fails when the dataset does.

Most datasets have nothing new on most nights, and a flow run costs far more than finding that out. So the
function is first rehearsed outside Prefect, and becomes a subflow only if it reaches work to do, or an error.
Whatever it does between steps must therefore be safe to do twice.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from prefect import Flow
from prefect.states import Completed, Failed, State

from tasks.runtime.run import DatasetRun, HasWork
from warehouse.errors import explain

DATASETS_AT_ONCE = 32

P = ParamSpec("P")
Result = TypeVar("Result")

# Prefect stores a flow's parameters, and sends them with each task. So it gets ids, and the call goes beside.
_call: ContextVar[Callable[[], State]] = ContextVar("call")


def _make_call(run_id: str, dataset: str) -> State:
    return _call.get()()


class Subflow(Generic[P, Result]):
    def __init__(self, function: Callable[Concatenate[DatasetRun, P], Result]) -> None:
        self.function = function

    def __call__(self, dataset: DatasetRun, *arguments: P.args, **keywords: P.kwargs) -> Result | None:
        """None for a dataset that is not due, or that fails."""
        results: list[Result] = []

        def attempt() -> State:
            try:
                results.append(self.function(dataset, *arguments, **keywords))
            except Exception as error:
                dataset.fail(explain(error, dataset.name, dataset.is_private))
            return Failed(message="\n\n".join(dataset.errors)) if dataset.errors else Completed()

        if not dataset.is_due:
            return None
        dataset.is_rehearsal = True
        with suppress(HasWork, Exception):
            results.append(self.function(dataset, *arguments, **keywords))
        dataset.is_rehearsal = False
        if not results:
            _call.set(attempt)
            name, run = self.function.__name__.replace("_", "-"), dataset.run
            options: dict[str, Any] = {"description": self.function.__doc__, "task_runner": run.task_runner}
            subflow = Flow(_make_call, name, flow_run_name="{dataset}", persist_result=False, **options)
            subflow(run.run_id, dataset.name, return_state=True)
        dataset.is_relied_on |= bool(results)
        return results[0] if results else None

    def map(
        self, datasets: Sequence[DatasetRun], *arguments: P.args, **keywords: P.kwargs
    ) -> dict[str, Result]:
        """The results of those that have one, by name: in turn here, side by side on a cluster."""
        if not any(dataset.run.is_distributed for dataset in datasets):
            results = [self(dataset, *arguments, **keywords) for dataset in datasets]
        else:
            with ThreadPoolExecutor(DATASETS_AT_ONCE) as pool:
                # Prefect finds the parent flow in the context.
                futures = [pool.submit(copy_context().run, self, d, *arguments, **keywords) for d in datasets]
            results = [future.result() for future in futures]
        return {dataset.name: result for dataset, result in zip(datasets, results, strict=True) if result}


subflow = Subflow
