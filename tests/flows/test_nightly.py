"""The promises that every pipeline gets from the runtime."""

import json
import os
import shutil
import stat

import pytest

from tests.marks import published, sheet, versions
from warehouse.errors import InputError

pytestmark = pytest.mark.usefixtures("marks_pipeline")


def test_a_quiet_night_does_nothing_and_a_renamed_copied_or_removed_file_changes_no_row(site):
    file = site.put("assessments/a/marks.csv", sheet(4, 6))
    assert not site.run().failures
    night = site.run()
    assert night.release_id is None
    assert [step for _, step, _ in night.timings] == ["publish"]

    renamed = file.rename(file.with_name("june.csv"))
    site.put("assessments/a/june (1).csv", renamed)
    site.put("assessments/a/.DS_Store", b"\0")
    assert not site.run().failures
    assert site.query("SELECT source, rows_loaded FROM meta.sources") == [("inbox/assessments/a/june.csv", 2)]

    renamed.parent.rename(renamed.parent.with_name("b"))
    assert "the same files as a" in site.run().failures[0]

    shutil.rmtree(site.workspace.inbox)
    assert not site.run().failures
    assert (published(site), versions(site)) == ([4, 6], ["a.mean/1"])


def test_a_new_version_replaces_the_old_unless_it_shrank(site):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.put("assessments/a/marks.csv", sheet(9))
    [failure] = site.run().failures
    assert "inbox/assessments/a/marks.csv" in failure
    assert "--accept-shrink" in failure
    assert published(site) == [4, 6]
    assert not site.run(accept_shrink=True).failures
    assert (published(site), versions(site)) == ([9], ["a.mean/2"])


def test_a_failed_check_keeps_that_datasets_tables_and_the_others_publish(site):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.put("assessments/a/marks.csv", sheet(4.5, 11))
    site.put("assessments/b/marks.csv", sheet(7))
    [failure] = site.run().failures
    assert "marks are whole" in failure
    assert "mark runs from 0 to 10" in failure
    assert published(site) == [4, 6, 7]
    assert site.query("SELECT dataset, unexpected_rows FROM meta.checks WHERE NOT passed") == [("a", 1)] * 2
    assert site.query("SELECT status FROM meta.runs ORDER BY started_at") == [("succeeded",), ("failed",)]
    assert "a (failed)" in site.command("status").output


def test_a_model_that_fails_its_gate_is_registered_and_never_serves(site):
    site.put("assessments/a/marks.csv", sheet(0, 1))
    site.run()
    assert versions(site) == []
    assert site.query("SELECT decision, live_version FROM meta.model_decisions") == [("rejected", None)]


def test_a_file_that_is_open_for_writing_waits(site):
    with site.put("assessments/a/marks.csv", sheet(4)).open("a"):
        assert "still being written" in site.run().failures[0]
    assert not site.run().failures


def test_a_rollback_holds_until_it_is_restored_or_a_newer_file_comes(site):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.put("assessments/a/marks.csv", sheet(7, 8))
    site.put("assessments/b/marks.csv", sheet(9))
    site.run()
    assert site.command("rollback").exit_code == 0
    assert (published(site), versions(site)) == ([4, 6], ["a.mean/1"])
    assert not site.run().failures
    assert (published(site), versions(site)) == ([4, 6], ["a.mean/1"])

    site.command("restore", "a")
    site.put("assessments/b/marks.csv", sheet(10))
    assert not site.run().failures
    assert (published(site), versions(site)) == ([7, 8, 10], ["a.mean/2", "b.mean/2"])


def test_a_drop_holds_until_it_is_restored(site):
    site.put("assessments/a/marks.csv", sheet(4))
    site.put("assessments/b/marks.csv", sheet(5))
    site.run()
    assert site.command("drop", "a").exit_code == 0
    assert "differs from the one before only by a drop" in str(site.command("rollback").exception)
    assert not site.run().failures
    assert published(site) == [5]
    site.command("restore", "a")
    site.run()
    assert (published(site), versions(site)) == ([4, 5], ["a.mean/1", "b.mean/1"])


def test_forget_erases_one_rosters_student_from_every_byte_and_keeps_them_out(site):
    site.put("assessments/a/marks.csv", sheet(4, 6) + "Zq7-unique,3\nshared,2\n")
    site.put("assessments/b/marks.csv", sheet(5) + "shared,1\n")
    site.run()
    site.put("assessments/a/more.csv", "student_id,mark\nZq7-unique,8\nother,9\n")
    site.run()
    assert "a, b" in str(site.command("forget", "shared").exception)
    site.command("forget", "shared", "--roster", "b")
    assert "inbox/assessments/a/more.csv" in site.command("forget", "Zq7-unique").output
    assert published(site) == [2, 4, 5, 6, 9]

    site.put("assessments/a/again.csv", "student_id,mark\nZq7-unique,7\nnew,10\n")
    assert not site.run().failures
    assert published(site) == [2, 4, 5, 6, 9, 10]
    kept = [file for file in site.root.rglob("*") if file.is_file() and "inbox" not in file.parts]
    assert not [file for file in kept if b"Zq7-unique" in file.read_bytes()]


def test_old_releases_are_pruned_and_a_moved_workspace_still_loads_its_models(site, new_site):
    site.configure("[releases]\nkeep = 2")
    for mark in (2, 3, 4):
        site.put("assessments/a/marks.csv", sheet(mark))
        site.run()
    assert len(list(site.workspace.releases.iterdir())) == 2
    assert len(list(site.root.glob("store/datasets/a/load_marks-*"))) == 2
    assert stat.S_IMODE(site.root.stat().st_mode) == 0o700
    assert stat.S_IMODE(site.workspace.database().stat().st_mode) == 0o400

    moved = type(site)(new_site().root / "it's [moved] 100%")
    shutil.copytree(site.root, moved.root, dirs_exist_ok=True)
    shutil.rmtree(site.root)
    moved.put("assessments/a/marks.csv", sheet(2))
    assert not moved.run().failures
    assert (published(moved), versions(moved)) == ([2], ["a.mean/1"])


def test_large_outputs_reach_each_release_through_the_base(site, monkeypatch):
    monkeypatch.setattr("warehouse.store.assembly.LARGE_BYTES", 0)
    for name, mark, expected in (("a", 2, [2]), ("b", 3, [2, 3]), ("a", 4, [3, 4])):
        site.put(f"assessments/{name}/marks.csv", sheet(mark))
        site.run()
        assert published(site) == expected


def test_a_second_writer_a_newer_format_and_a_full_disk_are_refused(site, monkeypatch):
    site.put("assessments/a/marks.csv", sheet(4))
    with site.workspace.writing(), pytest.raises(InputError, match="another run"):
        site.run()
    with monkeypatch.context() as patch:
        patch.setattr("warehouse.store.release.SPARE_BYTES", shutil.disk_usage(site.root).total)
        with pytest.raises(InputError, match="MB free"):
            site.run()
    (site.workspace.store / "format.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        site.run()
    assert not os.path.lexists(site.workspace.current)


def test_every_table_and_column_has_a_comment_and_csv_is_safe_in_a_spreadsheet(site):
    site.put("assessments/a/marks.csv", "student_id,mark\n=1+1,4\nx;@y,6\n")
    site.run()
    for restricted in (False, True):
        for listing in ("duckdb_tables()", "duckdb_views()", "duckdb_columns()"):
            assert not site.query(
                f"FROM {listing} WHERE NOT internal AND comment IS NULL", restricted=restricted
            )
    printed = site.command("query", "--csv", "SELECT student_id, gap FROM marts.gaps ORDER BY gap").output
    assert printed == "student_id,gap\n'=1+1,-1.0\nx;'@y,1.0\n"
    assert isinstance(site.command("query", "DELETE FROM core.marks").exception, InputError)
