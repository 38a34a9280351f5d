"""DuckDB connections that fetch nothing and write only where they are told."""

from pathlib import Path
from typing import Any

import duckdb

OFFLINE: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}
WORKING_MEMORY = "1GB"
Row = dict[str, Any]


def connect(spill: Path | None = None) -> duckdb.DuckDBPyConnection:
    """An empty database. Past WORKING_MEMORY it spills to `spill`; with none, it stays in memory."""
    limits = (
        {"temp_directory": str(spill), "memory_limit": WORKING_MEMORY} if spill else {"temp_directory": ""}
    )
    connection = duckdb.connect(config={**OFFLINE, **limits})
    connection.execute("SET enable_progress_bar = false")
    return connection


def read_only(path: Path) -> duckdb.DuckDBPyConnection:
    """A published file, opened as an analyst would."""
    return duckdb.connect(path, read_only=True, config={**OFFLINE, "temp_directory": ""})


def named_rows(connection: duckdb.DuckDBPyConnection, sql: str, parameters: object) -> list[Row]:
    result = connection.execute(sql, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
