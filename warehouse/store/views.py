"""Query outputs in the store by the names that their tables will have in a release."""

from collections.abc import Iterable
from typing import Any

import duckdb

from warehouse.schema import catalog
from warehouse.schema.tables import dotted_names
from warehouse.store.outputs import Output, selects


def mount(connection: duckdb.DuckDBPyConnection, sql: str, outputs: Iterable[Output]) -> None:
    """Define each declared table that `sql` needs. One that no output holds is empty."""
    outputs = list(outputs)
    for table in catalog.needed_by(dotted_names(sql)):
        empty = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        select = table.view or " UNION ALL BY NAME ".join(f"({s})" for s in selects(table, outputs))
        connection.execute(
            f"CREATE SCHEMA IF NOT EXISTS {table.schema};"
            f"CREATE OR REPLACE VIEW {table.name} AS {select or f'SELECT {empty} LIMIT 0'}"
        )


def query(
    connection: duckdb.DuckDBPyConnection, sql: str, outputs: Iterable[Output], parameters: Any = None
) -> duckdb.DuckDBPyRelation:
    mount(connection, sql, outputs)
    return connection.sql(sql, params=parameters)
