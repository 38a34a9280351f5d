"""Ways to lose a row, or to bring a forgotten person back, that the random sequences do not try."""

import shutil
import unicodedata

import duckdb
import pyarrow.parquet as pq
import pytest

from tests.marks import published, sheet
from warehouse.store.erasure import Eraser
from warehouse.store.exclusions import exclusions

pytestmark = pytest.mark.usefixtures("marks_pipeline")

DIARY = "zebrafish, my own long diary entry"
EXPORT = f'student_id,text\nana,"{DIARY}"\nana,short\nbob,Another text\n'


def texts(site):
    return site.query("SELECT roster, student_id, text FROM core.student_texts ORDER BY ALL", restricted=True)


def holding(site, words):
    """The files outside the inbox that have these words, in their bytes or their tables."""
    found = []
    for file in site.root.rglob("*"):
        if file.is_file() and not file.is_relative_to(site.workspace.inbox):
            rows = ""
            if file.suffix == ".parquet":
                rows = str(pq.ParquetFile(file).read().to_pylist())
            elif file.suffix == ".duckdb":
                with duckdb.connect(file, read_only=True) as connection:
                    tables = connection.sql(
                        "SELECT schema_name || '.' || table_name FROM duckdb_tables()"
                    ).fetchall()
                    rows = str([connection.sql(f"FROM {table}").fetchall() for (table,) in tables])
            found += [file] * (words.encode() in file.read_bytes() or words in rows)
    return found


def forget(site, *arguments):
    result = site.command("forget", *arguments)
    assert result.exit_code == 0, result.exception
    return result.output


def test_another_groups_file_under_the_same_name_replaces_nobody(site):
    site.put("assessments/a/marks.csv", sheet(4, 6, prefix="9A"))
    site.run()
    site.put("assessments/a/marks.csv", sheet(5, 5, 5, prefix="9B"))
    [failure] = site.run().failures
    assert "it lacks 2 of the 2 ids" in failure
    assert published(site) == [4, 6]


def test_a_file_that_was_edited_as_forget_asks_is_no_shrink(site):
    site.put("assessments/a/marks.csv", sheet(4, 5, 6))
    site.run()
    forget(site, "pupil-2")
    site.put("assessments/a/marks.csv", sheet(4, 5))
    assert not site.run().failures


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("done/a.csv", EXPORT),
        ("done/a.csv", EXPORT + "ana,Something new\n"),
        (unicodedata.normalize("NFD", "são") + "/b.csv", "student_id,text\nana,Something new\nbob,More\n"),
    ],
    ids=["moved", "moved and grown", "another spelling"],
)
def test_a_forgotten_person_stays_out_of_a_refiled_export(site, name, content):
    first = site.put("texts/students/são/a.csv", EXPORT)
    site.run()
    forget(site, "ana")
    first.unlink()
    site.put(f"texts/students/{name}", content)
    assert not site.run().failures
    assert {student for _, student, _ in texts(site)} == {"bob"}
    assert len(texts(site)) == 1 or content != EXPORT
    assert holding(site, "zebrafish") == holding(site, "Something new") == []


def test_the_same_id_is_one_person_where_it_wrote_the_same_and_another_where_it_did_not(site):
    site.put("texts/students/north/a.csv", EXPORT)
    site.put("texts/students/refiled/a.csv", EXPORT + "eva,Hello\n")
    site.put("texts/students/south/a.csv", "student_id,text\nana,short\nana,A namesake's long diary entry\n")
    site.put(
        "texts/labelled/a.csv",
        f'student_id,text,label\n,"{DIARY}",x\nana,okapi,x\nana,A namesake\'s long diary entry,x\n',
    )
    site.run()
    assert "Choose one with --roster" in str(site.command("forget", "ana").exception)
    assert "of roster north and refiled" in forget(site, "ana", "--roster", "north")
    site.run()
    assert [row[0] for row in texts(site) if row[1] == "ana"] == ["south"] * 2
    assert holding(site, "zebrafish") == holding(site, "okapi") == []
    assert any("labelled-texts" in file.parts for file in holding(site, "namesake"))


def test_a_refused_file_keeps_no_forgotten_person(site):
    site.put("assessments/a/marks.csv", sheet(4, 6) + "Zq7,5\n")
    site.run()
    site.put("assessments/a/marks.csv", "student_id,mark\nZq7,6\n")
    site.put("assessments/b/marks.csv", "student_id,mark\nZq7,6\n")
    site.put("assessments/b/unreadable.csv", "")
    assert len(site.run().failures) == 2
    assert "inbox/assessments/a/marks.csv" in forget(site, "Zq7")
    assert holding(site, "Zq7") == []
    assert len(site.run().failures) == 2
    assert holding(site, "Zq7") == []


def test_a_dropped_datasets_rows_leave_the_base_file(site, monkeypatch):
    monkeypatch.setattr("warehouse.store.assembly.LARGE_BYTES", 0)
    site.configure("[releases]\nkeep = 2")
    site.put("texts/students/a.csv", EXPORT)
    site.run()
    assert any(file.name == "base.duckdb" for file in holding(site, "zebrafish"))
    site.command("drop", "student-texts")
    site.put("assessments/a/marks.csv", sheet(4))
    site.run()
    assert holding(site, "zebrafish") == []


def test_any_folder_name_publishes_and_can_be_erased_from(site):
    site.put("assessments/2025\\9A [manhã] *?/marks.csv", sheet(4, 6))
    assert not site.run().failures
    forget(site, "pupil-0")
    assert not site.run().failures
    assert published(site) == [6]


def test_forget_can_be_typed_again_and_hashes_an_id_once(site):
    site.put("assessments/a/marks.csv", sheet(4, 5, 6))
    site.run()
    for pupil in ("pupil-0", "pupil-0", "pupil-1"):
        assert f"Erased {pupil} of roster a" in forget(site, pupil)
    assert len({erasure.salt for erasure in Eraser(site.workspace).erasures}) == 1
    assert site.query("SELECT rows_read, rows_loaded FROM meta.sources") == [(1, 1)]


def test_a_rollback_needs_no_registry_and_the_aliases_follow_later(site):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.put("assessments/a/marks.csv", sheet(5, 7))
    site.run()
    away = shutil.move(site.root / "mlflow.db", site.root / "away")
    (site.root / "mlflow.db").write_text("not a database")
    assert site.command("rollback").exit_code == 0
    assert published(site) == [4, 6]
    assert "aliases are behind" in site.command("status").output
    shutil.move(away, site.root / "mlflow.db")
    assert not site.run().failures
    assert site.query("SELECT DISTINCT model_version FROM marts.gaps") == [("a.mean/1",)]
    assert "a.mean/1   champion" in site.command("models", "list").output


def test_a_rollback_holds_a_change_of_settings_until_the_dataset_publishes_again(site):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.configure("[measurement]\nsmallest_group = 20")
    site.put("assessments/a/marks.csv", sheet(5, 7))
    site.run()
    site.command("rollback")
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    assert exclusions(site.workspace)["a"].settings
    site.configure("[measurement]\nsmallest_group = 30")
    site.run()
    held = exclusions(site.workspace)["a"]
    assert (held.settings, len(held.withdrawn)) == (None, 1)
