"""Writing the tables that describe an assessment's model."""

from collections.abc import Mapping, Sequence
from typing import Any

from tasks.steps import Work
from warehouse.schema.tables import Table


def write_rows(work: Work, version: str, tables: Mapping[Table, Sequence[Mapping[str, Any]]]) -> None:
    """Each row gets its assessment and its model's version, which is empty where none is registered."""
    shared = {"assessment_id": work.dataset, "model_version": version or None}
    for table, rows in tables.items():
        if rows:
            work.write(table, [{**row, **shared} for row in rows])
