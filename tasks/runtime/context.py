"""What a step's function is given to write with."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import duckdb
import pyarrow as pa

from warehouse.errors import InputError
from warehouse.schema.meta import QUARANTINED
from warehouse.store.manifest import Source
from warehouse.store.outputs import Draft, Output
from warehouse.store.views import query

P = ParamSpec("P")
Result = TypeVar("Result")


class StepContext(Draft):
    """The step's folder while it is written, and its dataset's name and number."""

    def __init__(self, target: Path, dataset: str, number: int) -> None:
        super().__init__(target)
        self.dataset, self.number = dataset, number
        self.notes: list[tuple[str, bool]] = []
        self.error: InputError | None = None
        """Fails the step, but keeps what it wrote as evidence."""

    def sql(self, sql: str, *outputs: Output, parameters: Any = None) -> duckdb.DuckDBPyRelation:
        """A query that names declared tables and views, over these outputs."""
        return query(self.connection, sql, outputs, parameters)

    def say(self, text: str, loud: bool = False) -> None:
        """As `DatasetRun.say`, on every night that uses this output."""
        self.notes.append((text, loud))

    def quarantine(self, rows: pa.Table, source: Source | None = None) -> None:
        """List rows (`line`, `reason`) of a source, or of the file that this step reads, as set aside."""
        if rows.num_rows:
            source_id = (source.output if source else Output(self.target)).fingerprint
            self.write(QUARANTINED, rows.append_column("source_id", pa.repeat(source_id, rows.num_rows)))


def on_one_core(function: Callable[P, Result]) -> Callable[P, Result]:
    """For a step that uses torch and is mapped over shards, which already keep every core busy."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> Result:
        from models.device import one_thread

        with one_thread():
            return function(*arguments, **keywords)

    return limited
