"""The release as analysts meet it: its manual, its files during a run, and who can open them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.fault_rig import run
from trilha.simulate.school import write_class_test
from warehouse.database import read_only
from warehouse.dictionary import dictionary
from warehouse.schema import catalog
from warehouse.store.workspace import Workspace

DOCS = Path(__file__).parents[2] / "docs"
QUERIES = re.findall(
    r"### (.+)\n[^`#]*(?:`[^`]+`[^`#]*)*```sql\n([^`]+)```", (DOCS / "queries.md").read_text()
)
A_STUDENT = "SELECT min(student_id) FROM marts.student_traits WHERE assessment_id = 'enem-2018'"
HOLD = """
import duckdb, sys
held = duckdb.connect(sys.argv[1], read_only=True)
while input():
    print(held.execute("SELECT count(*) FROM core.students").fetchall()[0][0], flush=True)
"""


def test_the_dictionary_is_current():
    is_current = (DOCS / "dictionary.md").read_text() == dictionary()
    assert is_current, "Type: python -m warehouse.dictionary > docs/dictionary.md"


def test_no_view_calls_if():
    """DuckDB 2 stores it as a function, which 1.x lacks. benchmarks/installing.py reads every view in 1.x."""
    assert [
        table.name for table in catalog.published() if re.search(r"(?i)\bif\s*\(", table.view or "")
    ] == []


def test_every_documented_query_finds_rows(published):
    assert len(QUERIES) == (DOCS / "queries.md").read_text().count("```sql")
    with read_only(Workspace(published).database()) as connection:
        [(student,)] = connection.execute(A_STUDENT).fetchall()
        found = {
            title: connection.execute(sql.replace("180000000001", student)).fetchall()
            for title, sql in QUERIES
        }
    assert [title for title, rows in found.items() if not rows] == []


def test_the_documented_python_connects(published):
    [code] = re.findall(r"```python\n([^`]+)```", (DOCS / "analysts.md").read_text())
    names = {}
    exec(code.replace("/srv/trilha", str(published)), names)
    assert {"CN", "CH", "LC", "MT"} <= set(names["scores"]["area"])


def test_an_analyst_with_the_file_open_neither_blocks_a_run_nor_sees_it(published, tmp_path):
    root = shutil.copytree(published, tmp_path / "workspace", symlinks=True)
    write_class_test(root / "inbox/assessments/another", students=30)
    command = [sys.executable, "-c", HOLD, root / "current/warehouse.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as analyst:

        def students():
            print("count", file=analyst.stdin, flush=True)
            return int(analyst.stdout.readline())

        before, held = students(), (root / "current").resolve()
        assert not run(root).failures
        shutil.rmtree(held)
        assert students() == before
        print(file=analyst.stdin, flush=True)
    with read_only(Workspace(root).database()) as connection:
        assert connection.execute("SELECT count(*) FROM core.students").fetchall()[0][0] == before + 30
