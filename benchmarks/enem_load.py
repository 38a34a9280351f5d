"""Seconds for each stage of loading an ENEM year, beside one DuckDB scan of the same columns.

python -m trilha.simulate.enem FOLDER --students 5513733
python benchmarks/enem_load.py FOLDER
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tasks.exams.load_enem import score_as_inep
from warehouse.database import connect
from warehouse.responses.assessment import Assessment
from warehouse.schema import catalog
from warehouse.schema.exams import core
from warehouse.schema.tables import literal
from warehouse.sources.enem.assembly import assemble_year
from warehouse.sources.enem.booklets import Papers
from warehouse.sources.enem.item_file import read_item_file
from warehouse.sources.enem.loaded import RowsFile
from warehouse.sources.enem.microdata import MicrodataLoader
from warehouse.sources.files.table import open_table
from warehouse.store.outputs import Draft, selects

YEAR = 2018


@contextmanager
def timed(stage: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{stage:<28}{wall:6.2f} s{cpu:7.2f} CPU s{peak:6.2f} GB so far", flush=True)


def main(folder: Path, store: Path) -> None:
    rows, items = folder / f"MICRODADOS_ENEM_{YEAR}.csv", folder / f"ITENS_PROVA_{YEAR}.csv"
    loading, assembling = Draft(store / "load-0"), Draft(store / "assemble-0")
    with timed("load"):
        loader = MicrodataLoader(open_table(rows, rows.name), YEAR, lambda: [YEAR])
        account, facts = loader.load(loading.path)
        loaded = loading.commit()
    with timed("assemble"):
        papers = Papers(read_item_file(open_table(items, items.name))[0])
        file = RowsFile(rows.name, loaded.path, account.read, account.loaded, account.bad, facts["columns"])
        assemble_year(assembling, YEAR, 1, papers, [file], score_as_inep)
        output = assembling.commit()
    assessment = Assessment(output.path)
    with timed("decode every answer"):
        for shard in assessment.shards:
            sum(map(len, assessment.blocks(shard)))
    with timed("sample 100,000"):
        assessment.sample(100_000)
    with timed("sample by booklet"):
        assessment.sample(4_000, area="MT", chosen=True, per_booklet=1_200)

    with connect(spill=store / "spill") as database:
        database.execute(f"ATTACH {literal(store / 'release.duckdb')} (STORAGE_VERSION 'v1.2.0')")
        database.execute("USE release; CREATE SCHEMA core; CREATE SCHEMA storage; CREATE SCHEMA marts")
        with timed("copy into DuckDB"):
            for table in catalog.needed_by({core.RESPONSES.name}):
                database.execute(table.definition())
                for select in selects(table, [output]):
                    database.execute(f"INSERT INTO {table.name} BY NAME {select}")
            database.execute("CHECKPOINT")
        student = database.sql(
            "SELECT max(student_id) FROM storage.students WHERE booklet_mt >= 0"
        ).fetchall()[0]
        with timed("one student's responses"):
            database.execute("FROM core.responses WHERE student_id = ?", student).fetchall()
        with timed("one item's responses"):
            item = assessment.items.item_id[0]
            database.execute(
                "SELECT count_if(is_correct) FROM core.responses WHERE item_id = ?", [item]
            ).fetchall()
        with timed("one DuckDB scan of the CSV"):
            counts = ", ".join(f"max({name})" for name in loader.columns)
            database.execute(
                f"SELECT {counts} FROM read_csv(?, encoding = 'latin-1')", [str(rows)]
            ).fetchall()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
