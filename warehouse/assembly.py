"""Make a release's two DuckDB files from the store.

Copying a year's rows into DuckDB takes far longer than copying a file. So the large outputs go once into
a base file in the store, and each release is a copy of that with the small outputs added.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from warehouse import catalog
from warehouse.database import connect
from warehouse.lineage import meta_rows
from warehouse.manifest import Manifest
from warehouse.store import Output, as_arrow, selects
from warehouse.tables import Table, literal
from warehouse.workspace import Workspace, database_name, flush, write_json

LARGE_BYTES = 2_000_000
# DuckDB 2 writes files that the 1.x inside most clients cannot open, unless told.
STORAGE_VERSION = "v1.2.0"


def assemble(workspace: Workspace, manifest: Manifest, folder: Path) -> None:
    outputs = list(dict.fromkeys(output for state in manifest.datasets.values() for output in state.outputs))
    for restricted in (False, True):
        tables = [table for table in catalog.TABLES if table.restricted == restricted]
        held = [output for output in outputs if output.tables & {table.name for table in tables}]
        large = [output for output in held if output.size >= LARGE_BYTES]
        file, area = folder / database_name(restricted), workspace.area(restricted)
        if large:
            shutil.copyfile(_base(area, tables, large), file)
        with _writing(file, area, tables) as connection:
            _insert(connection, tables, [output for output in held if output not in large])
            for table, rows in {} if restricted else meta_rows(workspace, manifest).items():
                if rows:
                    connection.register("rows", as_arrow(table, rows))
                    connection.execute(f'INSERT INTO {table.name} BY NAME FROM "rows"')
            for table in tables:
                connection.execute(
                    ";".join([*([table.definition()] if table.view else []), *table.comments()])
                )


def discard_bases(workspace: Workspace) -> None:
    for restricted in (False, True):
        shutil.rmtree(workspace.area(restricted) / "base", ignore_errors=True)


def _base(area: Path, tables: Sequence[Table], outputs: Sequence[Output]) -> Path:
    """Rows are only ever added to it: when any must go, it is made again."""
    folder = area / "base"
    file, contents = folder / "base.duckdb", folder / "contents.json"
    layout = hashlib.sha256(";".join(t.definition() for t in tables if not t.view).encode()).hexdigest()
    wanted = [layout, *(output.path.name for output in outputs)]
    present = json.loads(contents.read_text()) if contents.exists() else []
    if not present or not set(present) <= set(wanted):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        present = []
    if missing := [output for output in outputs if output.path.name not in present]:
        contents.unlink(missing_ok=True)
        with _writing(file, area, tables) as connection:
            _insert(connection, tables, missing)
        flush(file)
        write_json(contents, wanted)
    return file


@contextmanager
def _writing(file: Path, area: Path, tables: Sequence[Table]) -> Iterator[duckdb.DuckDBPyConnection]:
    is_new = not file.exists()
    with connect(spill=area / "spill") as connection:
        connection.execute(
            f"ATTACH {literal(file)} AS release (STORAGE_VERSION '{STORAGE_VERSION}'); USE release"
        )
        connection.begin()
        for schema in sorted({table.schema for table in tables}):
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        for table in tables if is_new else ():
            if not table.view:
                connection.execute(table.definition())
        yield connection
        connection.commit()
        connection.execute("CHECKPOINT release")


def _insert(
    connection: duckdb.DuckDBPyConnection, tables: Sequence[Table], outputs: Sequence[Output]
) -> None:
    for table in tables:
        for select in selects(table, outputs):
            connection.execute(f"INSERT INTO {table.name} BY NAME {select}")
