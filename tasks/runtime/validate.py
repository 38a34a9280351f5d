"""Check outputs against their tables' declarations and any domain suites, and stage them for the release."""

from collections.abc import Sequence
from dataclasses import dataclass

from expectations.suite import Suite, declared_suite
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import Job, step
from warehouse.errors import InputError
from warehouse.schema import catalog
from warehouse.schema.meta import CHECK_RESULTS, CHECKS
from warehouse.store.outputs import Output
from warehouse.store.workspace import write_json


@dataclass(frozen=True)
class Validated:
    """Outputs that have passed, with the record of their checks. Nothing else can be staged."""

    outputs: tuple[Output, ...]


def validate(
    dataset: DatasetRun, outputs: Sequence[Output], *suites: Suite, given: Sequence[Output] = ()
) -> Validated:
    """Fail the dataset unless these outputs pass. `given` are others that the domain suites read."""
    tables = catalog.tables_called({name for output in outputs for name in output.tables})
    every = [suite for suite in (*map(declared_suite, tables), *suites) if suite.checks]
    arguments = (every, list(dict.fromkeys([*outputs, *given])))
    try:
        return Validated((*outputs, validate_tables(dataset, *arguments)))
    except InputError as error:
        if not (evidence := Job(validate_tables, dataset, arguments).output).exists:
            raise
        dataset.failed_check = evidence
        files = ", ".join(source.name for source in dataset.sources[:4]) or dataset.name
        raise InputError(files, error.cause, error.next_step) from None


def stage(dataset: DatasetRun, validated: Validated) -> None:
    """Put these outputs' tables in the release, unless the dataset fails later."""
    dataset.staged |= dict.fromkeys(validated.outputs)


@step
def validate_tables(context: StepContext, suites: list[Suite], outputs: list[Output]) -> None:
    """Great Expectations, as SQL inside DuckDB."""
    from expectations.engine import run_suites

    results = run_suites(context.connection, suites, outputs)
    rows, failures = [], []
    for suite, result in zip(suites, results, strict=True):
        for outcome in result.results:
            expectation = outcome.expectation_config
            rule, unexpected = suite.checks[expectation.meta["check"]], outcome.result.get("unexpected_count")
            rows.append(
                {
                    "dataset": context.dataset,
                    "suite": suite.name,
                    "check": rule.claim,
                    "expectation": expectation.type,
                    "passed": outcome.success,
                    "unexpected_rows": None if outcome.success else unexpected,
                }
            )
            if not outcome.success:
                failures.append((f'"{rule.claim}" ({suite.name}, {unexpected:,} rows)', rule.next_step))
    context.write(CHECKS, rows)
    write_json(context.path / CHECK_RESULTS, [result.to_json_dict() for result in results])
    if failures:
        causes, next_steps = zip(*failures, strict=True)
        cause = f"these checks failed: {'; '.join(causes)}."
        context.error = InputError(context.dataset, cause, " ".join(dict.fromkeys(next_steps)))
