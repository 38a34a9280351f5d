"""Remove a person's rows from the store, and keep them out when their file comes again."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.database import connect
from warehouse.store.ledger import Event
from warehouse.store.manifest import Source
from warehouse.store.outputs import DRAFT, Output, dataset_folders, scan
from warehouse.store.workspace import Workspace, flush, write_json

MARK = "erased.json"
DEFAULT_ROSTER = "default"


def record_erasure(workspace: Workspace, roster: str, student_id: str) -> None:
    """The ledger keeps a salted digest: enough to know the id again, without holding it."""
    salt = secrets.token_hex(16)
    digest = hashlib.sha256(f"{salt}{student_id}".encode()).hexdigest()
    workspace.ledger.append("erasure", roster=roster, salt=salt, digest=digest)


def rosters(workspace: Workspace) -> dict[str, str]:
    """Each dataset's roster, where it has just one."""
    return {event["dataset"]: event["roster"] for event in workspace.ledger.events("roster")}


def keep_out_erased(
    workspace: Workspace, dataset: str, roster: str | None, sources: Iterable[Source]
) -> None:
    if roster and rosters(workspace).get(dataset) != roster:
        workspace.ledger.append("roster", dataset=dataset, roster=roster)
    if erasures := workspace.ledger.events("erasure"):
        eraser = Eraser(erasures, rosters(workspace))
        for source in sources:
            eraser.purge(source.output)


def purge_store(workspace: Workspace) -> None:
    eraser = Eraser(workspace.ledger.events("erasure"), rosters(workspace))
    for dataset in dataset_folders(workspace):
        for draft in dataset.glob(f"*{DRAFT}"):
            shutil.rmtree(draft)
    # An output's keys may be known only to its inputs, so those are purged last.
    for output in sorted(_outputs(workspace), key=eraser.depth, reverse=True):
        eraser.purge(output)


def erased_rows(output: Output) -> int:
    mark = output.path / MARK
    return json.loads(mark.read_text())["rows"] if mark.exists() else 0


def holders(workspace: Workspace, student_id: str) -> dict[str, set[Output]]:
    """For each roster that has this id, the outputs that hold it."""
    found: dict[str, set[Output]] = {}
    known = rosters(workspace)
    for output in _outputs(workspace):
        for file in output.path.rglob("*.parquet"):
            if "student_id" in pq.read_schema(file).names:
                rows = pq.read_table(file, filters=pc.field("student_id") == student_id, partitioning=None)
                for roster in _rosters_of(rows, output.path.parent.name, known):
                    found.setdefault(roster, set()).add(output)
    return found


class Eraser:
    """A per-person file is Parquet with a `student_id`, or with a `student_key` that some file of its own
    output, or else of that output's inputs, pairs with one."""

    def __init__(self, erasures: list[Event], known_rosters: dict[str, str]) -> None:
        self.erasures, self.rosters = erasures, known_rosters
        self.found: dict[Path, pa.Table] = {}
        self.depths: dict[Output, int] = {}

    def purge(self, output: Output) -> None:
        mark, state = output.path / MARK, _purge_state(self.erasures, self.rosters)
        if mark.exists() and json.loads(mark.read_text())["state"] == state:
            return
        keys, removed = pa.array(sorted(self._keys(output)), pa.int64()), 0
        files = {file: pq.read_schema(file).names for file in output.path.rglob("*.parquet")}
        for file, names in sorted(files.items(), key=lambda entry: "student_id" in entry[1]):
            if "student_id" in names:
                rows = self._erased_in(file, output)["file_row_number"]
                removed += len(rows)
            elif "student_key" in names and len(keys):
                rows = pc.indices_nonzero(pc.is_in(pq.ParquetFile(file).read(["student_key"])[0], keys))
            else:
                continue
            if len(rows):
                _rewrite_without(file, rows.to_numpy())
        write_json(mark, {"state": state, "rows": erased_rows(output) + removed})

    def depth(self, output: Output) -> int:
        if output not in self.depths:
            self.depths[output] = 1 + max(map(self.depth, _inputs(output)), default=0)
        return self.depths[output]

    def _keys(self, output: Output) -> set[int]:
        files = [
            f
            for f in output.path.rglob("*.parquet")
            if {"student_id", "student_key"} <= {*pq.read_schema(f).names}
        ]
        if files:
            return {key for file in files for key in self._erased_in(file, output)["student_key"].to_pylist()}
        return {key for parent in _inputs(output) for key in self._keys(parent)}

    def _erased_in(self, file: Path, output: Output) -> pa.Table:
        if file not in self.found:
            found = []
            wanted = {"student_key", "roster", "assessment_id"} & {*pq.read_schema(file).names}
            source = scan([file]).removesuffix(")") + ", file_row_number = true)"
            columns = ", ".join(["file_row_number", *wanted])
            select = f"SELECT {columns} FROM {source} WHERE sha256(? || student_id) = ?"
            with connect() as connection:
                for erasure in self.erasures:
                    rows = connection.sql(
                        select, params=[erasure["salt"], erasure["digest"]]
                    ).to_arrow_table()
                    theirs = _rosters_of(rows, output.path.parent.name, self.rosters)
                    found.append(rows.filter(pa.array([r == erasure["roster"] for r in theirs], pa.bool_())))
            self.found[file] = pa.concat_tables(found)
        return self.found[file]


def _purge_state(erasures: list[Event], known_rosters: dict[str, str]) -> list[object]:
    """Changes when an output that was purged must be looked at again."""
    erased = {erasure["roster"] for erasure in erasures}
    return [len(erasures), sorted(name for name, roster in known_rosters.items() if roster in erased)]


def _outputs(workspace: Workspace) -> list[Output]:
    outputs = (Output(folder) for dataset in dataset_folders(workspace) for folder in dataset.iterdir())
    return [output for output in outputs if output.exists]


def _inputs(output: Output) -> list[Output]:
    inputs = (Output(output.path.parent / name) for name in set(output.record["inputs"]))
    return [parent for parent in inputs if parent.exists]


def _rosters_of(rows: pa.Table, dataset: str, known: dict[str, str]) -> list[str]:
    if "roster" in rows.column_names:
        return rows["roster"].to_pylist()
    datasets = (
        rows["assessment_id"].to_pylist() if "assessment_id" in rows.column_names else [dataset] * len(rows)
    )
    # A practice file may spell an assessment's name in another case.
    folded = {name.casefold(): roster for name, roster in known.items()}
    return [known.get(name) or folded.get(name.casefold(), DEFAULT_ROSTER) for name in datasets]


def _rewrite_without(file: Path, rows: np.ndarray) -> None:
    table = pq.ParquetFile(file).read()
    table = table.take(np.delete(np.arange(len(table)), rows))
    # An Arrow dictionary would keep the values of rows that are gone.
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(place, field, table[place].cast(field.type.value_type).cast(field.type))
    draft = file.with_suffix(".draft")
    pq.write_table(table, draft)
    flush(draft)
    draft.replace(file)
