"""Run suites with Great Expectations, as SQL inside DuckDB."""

import logging
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, cast

import duckdb
import great_expectations as gx
import great_expectations.expectations as gxe
import sqlalchemy
from duckdb_engine import ConnectionWrapper
from great_expectations.core.batch import Batch
from great_expectations.core.batch_spec import SqlAlchemyDatasourceBatchSpec
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.execution_engine import SqlAlchemyExecutionEngine
from great_expectations.validator.validator import Validator

from expectations.suite import Check, Suite
from warehouse.store.outputs import Output
from warehouse.store.views import mount

# It warns on every batch that DuckDB's views are not SQLAlchemy tables.
logging.getLogger("great_expectations").setLevel(logging.ERROR)
logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.ERROR)

# Counts let no cell's value into a result, and cost one scan for a whole suite.
COUNTS = {"result_format": "BASIC", "partial_unexpected_count": 0}
VALUES = {"result_format": "SUMMARY", "partial_unexpected_count": 10}


class BufferedEngine(SqlAlchemyExecutionEngine):
    """GX reads a result after releasing its connection, by when DuckDB has closed it."""

    def execute_query(self, query: Any) -> Any:
        with self.get_connection() as connection:
            return connection.execute(query).freeze()()

    def get_inspector(self) -> Any:
        """None makes GX ask the view for its columns, without first trying PostgreSQL's catalog in vain."""


def run_suites(
    connection: duckdb.DuckDBPyConnection, suites: Iterable[Suite], outputs: list[Output]
) -> list[Any]:
    """GX's result for each suite. An expectation's `meta["check"]` is its check's place in the suite."""
    engine = sqlalchemy.create_engine(
        "duckdb://", creator=lambda: ConnectionWrapper(connection), poolclass=sqlalchemy.StaticPool
    )
    execution = BufferedEngine(engine=engine, create_temp_table=False)
    results = []
    for number, suite in enumerate(suites):
        mount(connection, suite.select, outputs)
        connection.execute(f"CREATE VIEW batch_{number} AS {suite.select}")
        batch, _ = execution.get_batch_data_and_markers(
            SqlAlchemyDatasourceBatchSpec(table_name=f"batch_{number}")
        )
        # GX annotates a batch's data and a result format more narrowly than it takes them.
        validator: Any = Validator(execution, batches=[Batch(data=cast(Any, batch))], data_context=_context())
        expected = gx.ExpectationSuite(suite.name, [_expectation(*pair) for pair in enumerate(suite.checks)])
        # Left to catch them, GX would report a crashed expectation as a failed one.
        result = validator.validate(expected, result_format=COUNTS, catch_exceptions=False)
        if not (result.success or suite.is_private):
            result = validator.validate(expected, result_format=VALUES, catch_exceptions=False)
        results.append(result)
    return results


@cache
def _context() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


def _expectation(place: int, check: Check) -> gxe.Expectation:
    common: dict[str, Any] = {"description": check.claim, "meta": {"check": place}}
    if check.unique_with:
        return gxe.ExpectCompoundColumnsToBeUnique(column_list=[check.column, *check.unique_with], **common)
    common["column"] = check.column
    if check.unique_with is not None:
        return gxe.ExpectColumnValuesToBeUnique(**common)
    if check.is_required:
        return gxe.ExpectColumnValuesToNotBeNull(**common)
    if check.between:
        # DuckDB sorts NaN above every number, so only an upper bound can catch it.
        low, high = check.between
        return gxe.ExpectColumnValuesToBeBetween(
            min_value=low, max_value=sys.float_info.max if high is None else high, **common
        )
    return gxe.ExpectColumnValuesToBeInSet(value_set=list(check.allowed or [True]), **common)
