"""Make a release's two DuckDB files from the store.

Copying a year's rows into DuckDB takes far longer than copying a file. So the large outputs go once into
a base file in the store, and each release is a copy of that with the small outputs added.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb

from warehouse.database import connect
from warehouse.schema import catalog
from warehouse.schema.tables import Table, literal
from warehouse.store.lineage import meta_rows
from warehouse.store.manifest import Manifest
from warehouse.store.outputs import Output, as_arrow, selects
from warehouse.store.workspace import BASE_RECORD, Workspace, database_name, flush, write_json

LARGE_BYTES = 2_000_000
TABLES_AT_ONCE = 2  # An insert that keeps its order leaves a core idle a third of the time.
# DuckDB 2 writes files that the 1.x inside most clients cannot open, unless told.
STORAGE_VERSION = "v1.2.0"


def assemble(
    workspace: Workspace, manifest: Manifest, folder: Path, files: Sequence[bool] = (False, True)
) -> None:
    """`files` says which to make, by whether they are restricted."""
    outputs = list(dict.fromkeys(output for state in manifest.datasets.values() for output in state.outputs))
    for restricted in files:
        tables = [table for table in catalog.published() if table.restricted == restricted]
        names = {table.name for table in tables}
        held = [output for output in outputs if output.tables & names]
        large = [output for output in held if output.size >= LARGE_BYTES]
        file, area = folder / database_name(restricted), workspace.area(restricted)
        if large:
            shutil.copyfile(_base(area, tables, large), file)
        else:
            discard_base(area)
        with _writing(file, area, tables) as connection:
            connection.begin()
            _insert(connection, tables, [output for output in held if output not in large])
            for table, rows in {} if restricted else meta_rows(workspace, manifest).items():
                if rows:
                    connection.register("rows", as_arrow(table, rows))
                    connection.execute(f'INSERT INTO {table.name} BY NAME FROM "rows"')
            for table in tables:
                connection.execute(
                    ";".join([*([table.definition()] if table.view else []), *table.comments()])
                )
            connection.commit()


def discard_base(area: Path) -> None:
    """Its record goes first, so that a kill leaves no record of a file that is gone."""
    (area / BASE_RECORD).unlink(missing_ok=True)
    shutil.rmtree(area / "base", ignore_errors=True)


def _base(area: Path, tables: Sequence[Table], outputs: Sequence[Output]) -> Path:
    """A table is added to where it can be, and filled again when any of its rows must go."""
    file, record = area / "base" / "base.duckdb", area / BASE_RECORD
    stored = [table for table in tables if not table.view]
    wanted = {t.definition(): [o.path.name for o in outputs if t.name in o.tables] for t in stored}
    datasets = sorted({output.path.parent.name for output in outputs})
    had = json.loads(record.read_text()) if record.exists() else None
    if had == {"datasets": datasets, "tables": wanted}:
        return file
    # A dropped dataset's bytes must not linger in the file's free blocks.
    if not had or had["tables"].keys() != wanted.keys() or not set(had["datasets"]) <= set(datasets):
        discard_base(area)
        file.parent.mkdir()
        had = {"tables": {}}
    record.unlink(missing_ok=True)
    present = {table: set(had["tables"].get(table.definition(), ())) for table in stored}
    if stale := [table for table in stored if not present[table] <= set(wanted[table.definition()])]:
        # Checkpointed first, so that the blocks are free to be used again.
        with _writing(file, area, tables) as connection:
            for table in stale:
                connection.execute(f"DROP TABLE {table.name}; {table.definition()}")
                present[table].clear()
    with _writing(file, area, tables) as connection, ThreadPoolExecutor(TABLES_AT_ONCE) as pool:

        def fill(table: Table) -> None:
            with connection.cursor() as cursor:
                cursor.execute("USE release")
                _insert(cursor, [table], [o for o in outputs if o.path.name not in present[table]])

        list(pool.map(fill, stored))
    flush(file)
    write_json(record, {"datasets": datasets, "tables": wanted})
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
        connection.commit()
        yield connection
        connection.execute("CHECKPOINT release")


def _insert(
    connection: duckdb.DuckDBPyConnection, tables: Sequence[Table], outputs: Sequence[Output]
) -> None:
    for table in tables:
        for select in selects(table, outputs):
            connection.execute(f"INSERT INTO {table.name} BY NAME {select}")
