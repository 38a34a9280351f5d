"""Check outputs against their tables' declarations and any domain suites."""

from collections.abc import Sequence

from expectations.suite import Suite, declared_suite
from tasks.build import Scope
from tasks.steps import Work, step
from warehouse.errors import InputError
from warehouse.schema.meta import CHECKS
from warehouse.store.outputs import Facts, Output
from warehouse.store.views import tables_in
from warehouse.store.workspace import write_json

RESULTS = "results.json"


def validate(scope: Scope, outputs: Sequence[Output], *suites: Suite, given: Sequence[Output] = ()) -> None:
    """Check the outputs, then stage them for the release, or fail the dataset.

    `given` are outputs that the domain suites also read, and that are not checked or staged here.
    """
    declared = [declared_suite(table) for table in tables_in(outputs)]
    checked = check(scope, [suite for suite in (*declared, *suites) if suite.checks], [*outputs, *given])
    if failures := checked.facts["failures"]:
        scope.failed_checks.append(checked)
        files = ", ".join(source.name for source in scope.sources[:4]) or scope.dataset
        causes = "; ".join(cause for cause, _ in failures)
        raise InputError(
            files, f"these checks failed: {causes}.", " ".join(dict.fromkeys(s for _, s in failures))
        )
    scope.publish(*outputs, checked)


@step(version=1)
def check(work: Work, suites: list[Suite], outputs: list[Output]) -> Facts:
    from expectations.engine import run_suites

    results = run_suites(work.connection, suites, list(dict.fromkeys(outputs)))
    rows, failures = [], []
    for suite, result in zip(suites, results, strict=True):
        for outcome in result.results:
            expectation = outcome.expectation_config
            rule, unexpected = suite.checks[expectation.meta["check"]], outcome.result.get("unexpected_count")
            rows.append(
                {
                    "dataset": work.dataset,
                    "suite": suite.name,
                    "check": rule.claim,
                    "expectation": expectation.type,
                    "passed": outcome.success,
                    "unexpected_rows": None if outcome.success else unexpected,
                }
            )
            if not outcome.success:
                failures.append((f'"{rule.claim}" ({suite.name}, {unexpected:,} rows)', rule.next_step))
    work.write(CHECKS, rows)
    write_json(work.path / RESULTS, [result.to_json_dict() for result in results])
    return {"failures": failures}
