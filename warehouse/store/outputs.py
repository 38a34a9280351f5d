"""The store: each step's result as an immutable folder, named by a fingerprint of its inputs."""

import glob
import json
import shutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.database import connect
from warehouse.schema.tables import Column, Table, literal
from warehouse.store.workspace import Workspace, flush, write_json

Result = TypeVar("Result", covariant=True)
Other = TypeVar("Other")
Rows: TypeAlias = (
    pa.Table
    | pa.RecordBatchReader
    | duckdb.DuckDBPyRelation
    | Mapping[str, Any]
    | Sequence[Mapping[str, Any]]
)

RECORD = "step.json"
DRAFT = ".draft"
BACKSLASH = "%5C"  # In a path with a bracket, DuckDB takes a backslash for a separator.


@dataclass(frozen=True)
class Output(Generic[Result]):
    """A finished step's folder: `STEP-FINGERPRINT/`, with a subfolder of Parquet parts for each table."""

    path: Path
    result_type: Any = field(default=Any, compare=False, repr=False)

    @cached_property
    def record(self) -> dict[str, Any]:
        return json.loads((self.path / RECORD).read_text())

    @property
    def exists(self) -> bool:
        return (self.path / RECORD).exists()

    @property
    def step(self) -> str:
        return self.path.name.rpartition("-")[0]

    @property
    def fingerprint(self) -> str:
        return self.path.name.rpartition("-")[2]

    @cached_property
    def result(self) -> Result:
        """What the step returned."""
        return _adapter(self.result_type).validate_python(self.record["facts"])

    def typed(self, result_type: type[Other]) -> "Output[Other]":
        return Output(self.path, result_type)

    @property
    def is_private(self) -> bool:
        return self.path.parents[2].name == "private"

    @property
    def parquet_files(self) -> list[Path]:
        """Its rows, in tables or not. A model's files are not among them."""
        return [*self.path.glob("*.parquet"), *self.path.glob("*.*/*.parquet")]

    @property
    def size(self) -> int:
        """The bytes behind its tables."""
        borrowed = {self.path.parent / name for entry in self.record["derived"] for name in entry["files"]}
        return sum(file.stat().st_size for file in {*self.path.glob("*/*.parquet"), *borrowed})

    @property
    def tables(self) -> set[str]:
        written = {folder.name for folder in self.path.glob("*.*") if folder.is_dir()}
        return written | {entry["table"] for entry in self.record["derived"]}

    def files(self, table: Table) -> list[Path]:
        return sorted((self.path / table.name).glob("*.parquet"))

    def derivations(self, table: Table) -> list[str]:
        """The SELECTs that `Draft.derive` left for this table."""
        return [
            entry["select"].replace("{files}", scan(self.path.parent / name for name in entry["files"]))
            for entry in self.record["derived"]
            if entry["table"] == table.name
        ]

    def read(self, table: Table, columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(pq.ParquetFile(file).read(columns) for file in self.files(table))


@cache
def _adapter(result_type: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(result_type)


def dataset_folder(workspace: Workspace, dataset: str, private: bool) -> Path:
    return workspace.area(private) / "datasets" / dataset.replace("\\", BACKSLASH)


def dataset_of(output: Output) -> str:
    return output.path.parent.name.replace(BACKSLASH, "\\")


def stored_outputs(workspace: Workspace) -> list[Output]:
    return outputs_among(_folders(workspace))


def outputs_among(folders: Iterable[Path]) -> list[Output]:
    return [Output(folder) for folder in folders if (folder / RECORD).exists()]


def _folders(workspace: Workspace) -> list[Path]:
    return [folder for private in (False, True) for folder in workspace.area(private).glob("datasets/*/*")]


def scan(files: Iterable[Path]) -> str:
    """Parquet files as a FROM clause. Users' folder names in their paths must not act as patterns."""
    patterns = (literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{', '.join(patterns)}], union_by_name = true, hive_partitioning = false)"


def selects(table: Table, outputs: Iterable[Output]) -> list[str]:
    """SELECTs that together give the outputs' rows of a table."""
    outputs = list(outputs)
    files = [file for output in outputs for file in output.files(table)]
    written = [f"FROM {scan(files)}"] if files else []
    return written + [select for output in outputs for select in output.derivations(table)]


class Draft:
    """A step's folder while it is written. It becomes an Output whole or not at all."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f"{uuid.uuid4().hex}{DRAFT}")
        self.path.mkdir(parents=True)
        self.derived: list[dict[str, Any]] = []

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return connect(spill=self.path / "spill")

    def part(self, table: Table) -> Path:
        """Where the table's next Parquet file goes."""
        if table.restricted and not Output(self.target).is_private:
            raise ValueError(f"{table.name} is restricted, and this dataset is not private")
        folder = self.path / table.name
        folder.mkdir(exist_ok=True)
        return folder / f"{len(list(folder.iterdir())):05}.parquet"

    def write(self, table: Table, rows: Rows) -> None:
        """Add a part to a table, cast to its declaration. An optional column may be absent, or hold NaN."""
        source = self._relation(table, rows)
        columns = ", ".join(_cast(column, column.name in source.columns) for column in table.columns)
        source.project(columns).write_parquet(str(self.part(table)))

    def derive(self, table: Table, select: str, files: Iterable[Path]) -> None:
        """Add rows without copying them: a SELECT `FROM {files}`, Parquet files of this dataset's outputs."""
        names = [
            str(self.target / f.relative_to(self.path) if f.is_relative_to(self.path) else f) for f in files
        ]
        relative = [str(Path(name).relative_to(self.target.parent)) for name in names]
        self.derived.append({"table": table.name, "select": select, "files": relative})

    def commit(self, **record: Any) -> Output:
        self._close()
        write_json(self.path / RECORD, {**record, "derived": self.derived})
        flush(self.path)
        # A worker that was given up for lost may have finished the same step.
        if not self.target.exists():
            self.path.rename(self.target)
        return Output(self.target)

    def discard(self) -> None:
        self._close()
        shutil.rmtree(self.path, ignore_errors=True)

    def _close(self) -> None:
        if "connection" in vars(self):
            self.connection.close()

    def _relation(self, table: Table, rows: Rows) -> duckdb.DuckDBPyRelation:
        if isinstance(rows, duckdb.DuckDBPyRelation):
            return rows
        return self.connection.from_arrow(as_arrow(table, rows))


def as_arrow(table: Table, rows: Rows) -> pa.Table | pa.RecordBatchReader:
    """Columns by name, or a list of rows, as Arrow."""
    if isinstance(rows, Mapping):
        return pa.table(dict(rows))
    if isinstance(rows, Sequence):
        return pa.table({column.name: [row.get(column.name) for row in rows] for column in table.columns})
    return rows


def _cast(column: Column, is_given: bool) -> str:
    value = f'"{column.name}"' if is_given or not column.optional else "NULL"
    value = f"CAST({value} AS {column.type})"
    if column.optional and column.type in ("FLOAT", "DOUBLE"):
        value = f"nullif({value}, 'NaN'::{column.type})"
    return f'{value} AS "{column.name}"'


def sweep(workspace: Workspace, keep: set[Path]) -> None:
    """Delete drafts, and outputs that nothing kept refers to."""
    for folder in set(_folders(workspace)) - keep:
        remove(folder)


def remove(folder: Path) -> None:
    """Renamed first, so that a kill cannot leave half of it under its name."""
    shutil.rmtree(folder.rename(folder.with_name(f"{uuid.uuid4().hex}{DRAFT}")))
