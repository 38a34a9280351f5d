"""Query outputs in the store by the names that their tables will have in a release."""

from collections.abc import Iterable
from typing import Any

import duckdb

from warehouse.schema import catalog
from warehouse.schema.tables import Table
from warehouse.store.outputs import Output, selects


def tables_in(outputs: Iterable[Output]) -> list[Table]:
    names = {name for output in outputs for name in output.tables}
    return [table for table in catalog.TABLES if table.name in names]


def mounting(sql: str, outputs: Iterable[Output]) -> list[str]:
    """Statements that define each declared table that `sql` names. One that no output holds is empty."""
    outputs = list(outputs)
    needed: list[Table] = []
    for table in reversed(catalog.TABLES):
        if table.is_named_in(sql):
            needed.insert(0, table)
            sql += f" {table.view}"
    statements = [f"CREATE SCHEMA IF NOT EXISTS {schema}" for schema in {table.schema for table in needed}]
    for table in needed:
        empty = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        select = table.view or " UNION ALL BY NAME ".join(f"({s})" for s in selects(table, outputs))
        select = select or f"SELECT {empty} LIMIT 0"
        statements.append(f"CREATE OR REPLACE VIEW {table.name} AS {select}")
    return statements


def query(
    connection: duckdb.DuckDBPyConnection, sql: str, outputs: Iterable[Output], parameters: Any = None
) -> duckdb.DuckDBPyRelation:
    for statement in mounting(sql, outputs):
        connection.execute(statement)
    return connection.sql(sql, params=parameters)
