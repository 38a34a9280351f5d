"""A loaded file of student rows, as the assembly of a year reads it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.schema.exams.sheets import AREAS, GROUPS
from warehouse.store.manifest import LoadedFile, Source

CODEBOOKS = "codebooks.json"


@dataclass(frozen=True)
class EnemFile(LoadedFile):
    kind: str  # items, or rows
    rows_loaded: int = 0
    bad_rows: int = 0
    columns: int = 0

    @property
    def is_description(self) -> bool:
        return self.kind == "items"


@dataclass
class RowsFile:
    name: str
    folder: Path
    rows_read: int
    rows_loaded: int
    bad_rows: int
    columns: int  # of those that are read
    set_aside: list[pa.Table] = field(default_factory=list)  # by the assembly: line, reason

    @classmethod
    def of(cls, source: Source[EnemFile]) -> "RowsFile":
        file = source.loaded
        return cls(
            source.name,
            source.output.path,
            file.rows_read or 0,
            file.rows_loaded,
            file.bad_rows,
            file.columns,
        )

    @cached_property
    def codebooks(self) -> dict[str, list[Any]]:
        return json.loads((self.folder / CODEBOOKS).read_text())

    @property
    def areas(self) -> list[str]:
        return [area for area in AREAS if f"booklet_{area}" in self.codebooks]

    @property
    def groups(self) -> list[str]:
        return [name for name in GROUPS if name in self.codebooks]


class LoadedShard:
    """One Parquet file of a loaded file, and which of its rows the year keeps."""

    def __init__(self, file: RowsFile, path: Path, first_row: int) -> None:
        self.file, self.path, self.first_row = file, path, first_row
        self.kept = np.ones(pq.read_metadata(path).num_rows, bool)

    def read(self, name: str) -> pa.ChunkedArray:
        return pq.ParquetFile(self.path, memory_map=True).read([name], use_threads=False)[0]

    def numbers(self, name: str) -> np.ndarray:
        return self.read(name).to_numpy()

    def set_aside(self, rows: np.ndarray, reason: str, expected: bool) -> None:
        """Quarantine these rows, unless they already are. `expected` ones are not held against the file."""
        if len(rows := rows[self.kept[rows]]):
            self.kept[rows] = False
            lines = self.numbers("line")[rows].astype(np.int64)
            reasons = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int8), [reason])
            self.file.set_aside.append(pa.table({"line": lines, "reason": reasons}))
            self.file.bad_rows += 0 if expected else len(rows)
