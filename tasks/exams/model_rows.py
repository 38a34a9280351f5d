"""Writing the tables that describe an assessment's model."""

from collections.abc import Mapping, Sequence
from typing import Any

from tasks.runtime.context import StepContext
from warehouse.schema.tables import Table


def write_rows(
    context: StepContext, version: str, tables: Mapping[Table, Sequence[Mapping[str, Any]]]
) -> None:
    """Each row gets its assessment and its model's version, which is empty where none is registered."""
    shared = {"assessment_id": context.dataset, "model_version": version or None}
    for table, rows in tables.items():
        if rows:
            context.write(table, [{**row, **shared} for row in rows])
