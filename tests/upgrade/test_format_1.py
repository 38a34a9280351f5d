"""A workspace that the first release wrote, moved and with an empty inbox. See make_format_1.py."""

import tarfile
from functools import partial
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from trilha.simulate.school import write_class_test
from warehouse.schema import catalog
from warehouse.store.queue import live_queue

# These name a step's output or a model's version, which an upgrade makes again.
LINEAGE = ("model_version", "source_ids", "part")
# The first release fitted these with the erased pupil, and the program no longer has their answers.
REFITTED = ("maths",)
# The first release set targets beyond reach, and its selection kept other copies of the same inputs.
REVISED = {
    "marts.institution_improvements": ("target_alone", "target_together"),
    "marts.institution_grades": ("predicted_grade", "predicted_probability", "versus_inputs", "grade_gap"),
    "marts.studies": ("accuracy", "linear_accuracy"),
    "marts.input_selection": ("step", "is_kept", "entropy", "entropy_lost", "novelty", "folds_kept"),
}


def unpack(site):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(site.root, filter="tar")
    return site


def flat(value):
    value = [*value.items()] if isinstance(value, dict) else value
    return [leaf for part in value for leaf in flat(part)] if isinstance(value, list | tuple) else [value]


def columns_of(site):
    """The tables and columns that the current release has."""
    listed = "SELECT schema_name || '.' || table_name, list(column_name) FROM duckdb_columns() GROUP BY 1"
    return dict(site.query(listed) + site.query(listed, restricted=True))


def rows(site, schema, columns):
    """Of every table among `columns`, and in `marts` less the rows of REFITTED."""
    found = {}
    for table in (table for table in catalog.published() if table.schema == schema and table.name in columns):
        names, skipped = columns[table.name], (*LINEAGE, *REVISED.get(table.name, ()), "student_key")
        shown = ", ".join(f'"{c.name}"' for c in table.columns if c.name in names and c.name not in skipped)
        kept = (
            f"assessment_id NOT IN {REFITTED}" if schema == "marts" and "assessment_id" in names else "true"
        )
        # The first release did not break a text model's figures down by language.
        kept = "breakdown != 'language'" if "breakdown" in names else kept
        select = f"SELECT {shown} FROM {table.name} WHERE {kept} ORDER BY ALL"
        found[table.name] = flat(site.query(select, restricted=table.restricted))
    return found


def reviews(site):
    flags = live_queue(site.workspace.private_ledger).flags()
    waiting = sorted((flag.text_key, flag.student_id, flag.raised_at) for flag in flags)
    return waiting, site.command("review", "list", "--closed").output


@pytest.fixture(scope="module")
def upgraded(new_site):
    """The workspace after its first night with this program, and what it held before."""
    site = unpack(new_site())
    old = site.old_columns = columns_of(site)
    before = rows(site, "core", old), rows(site, "marts", old), reviews(site), site.command("status").output
    assert site.run().failures == []
    return site, *before


def test_it_can_be_read_before_any_run(upgraded):
    _, core, _, (flags, closed), status = upgraded
    assert "039" in core["core.students"]
    assert flags
    assert "met with the family" in closed
    assert all(part in status for part in ("and succeeded", "dropped: dropped", "maths: rolled back"))
    assert "aliases" not in status


def test_a_night_keeps_every_row_and_review(upgraded):
    site, core, marts, queue, _ = upgraded
    assert core["core.assessments"].count(40) == 1
    recounted = [39 if value == 40 else value for value in core["core.assessments"]]
    # Another processor than the fixture's gives other last digits, which grow a little in a fitted model.
    for schema, before, error in (
        ("core", core | {"core.assessments": recounted}, 1e-12),
        ("marts", marts, 2e-3),
    ):
        for name, values in rows(site, schema, site.old_columns).items():
            near = partial(pytest.approx, rel=error, abs=error, nan_ok=True)
            assert values == [near(v) if isinstance(v, float) else v for v in before[name]], name
    assert site.query("SELECT count(*) FROM marts.student_scores WHERE assessment_id = 'maths'") == [(39,)]
    assert reviews(site) == queue
    assert site.datasets["student-texts"].champions == {"labelled-texts.screener": 2}
    assert site.run().release_id is None


def test_its_study_gains_a_grade_for_size_and_keeps_nine_inputs_and_its_accuracy(upgraded):
    assert upgraded[0].query(
        "SELECT count(score_for_size), avg((predicted_grade = grade)::INT), "
        "(SELECT count_if(is_kept) FROM marts.input_selection) FROM marts.institution_grades"
    ) == [(120, pytest.approx(0.7, abs=0.02), 9)]


def test_every_version_loads_and_repeats_its_logged_predictions(upgraded):
    site = upgraded[0]
    mlflow.set_tracking_uri(site.mlflow_uri)
    mlflow.set_registry_uri(site.mlflow_uri)
    first_release = site.workspace.ledger.events("run_started")[2]["run_id"]
    old = [event for event in site.workspace.ledger.events("model") if event["run_id"] <= first_release]
    assert len(old) == 14
    for event in old:
        example, logged = (
            pd.read_parquet(
                mlflow.artifacts.download_artifacts(run_id=event["mlflow_run_id"], artifact_path=name)
            )
            for name in ("example.parquet", "predictions.parquet")
        )
        mlflow.pyfunc.load_model(f"models:/{event['model']}/{event['version']}").predict(example).to_parquet(
            site.root / "again.parquet", index=False
        )
        pd.testing.assert_frame_equal(pd.read_parquet(site.root / "again.parquet"), logged)


def test_its_erasure_and_holds_still_stand_and_can_be_lifted(upgraded):
    site = upgraded[0]
    students = "SELECT assessment_id, count(*), count_if(student_id = '040') FROM core.students"
    students += " WHERE roster NOT LIKE 'enem%'"
    write_class_test(
        site.workspace.inbox / "assessments/dropped", students=20, items=8, seed=1, roster="north"
    )
    site.put("texts/students/school/new.csv", "student_id,text\n040,Back again\n002,Hello\n")
    assert site.run().failures == []
    assert site.query(f"{students} GROUP BY 1 ORDER BY 1") == [("maths", 39, 0), ("mock", 12, 0)]
    assert site.query("SELECT text FROM core.student_texts WHERE student_id = '040'", restricted=True) == []

    for name in ("dropped", "maths", "rolled-back"):
        assert site.command("restore", name).exit_code == 0
    assert site.run().failures == []
    assert site.query(f"{students} GROUP BY 1 ORDER BY 1") == [
        ("dropped", 20, 0),
        ("maths", 44, 0),
        ("mock", 12, 0),
        ("rolled-back", 15, 0),
    ]


def test_commands_work_on_it_before_any_run(site):
    unpack(site)
    assert "`trilha run`" in str(site.command("institution", "programmes", "simulated-00001").exception)
    assert site.command("forget", "001", "--roster", "school").exit_code == 0
    assert site.query("SELECT count(*) FROM core.students WHERE student_id = '001'") == [(0,)]
    assert site.command("drop", "mock").exit_code == 0
    assert site.command("models", "compare", "enem-2018.boltzmann").exit_code == 0
    assert "mock: dropped" in (site.root / "current/reports/index.html").read_text()
    assert "Your grade: " in site.command("institution", "programmes", "simulated-00001").output


@pytest.mark.slow
def test_its_texts_are_read_for_concerns_at_once_and_closed_flags_stay_closed(sentence_encoder, site):
    before, closed = reviews(unpack(site))
    assert site.run(pipelines=["conditions"]).failures == []
    read = "SELECT count(*) - count(concern_model_version) FROM marts.condition_predictions"
    assert site.query(read, restricted=True) == [(0,)]
    after, still_closed = reviews(site)
    assert ({*before} <= {*after}, still_closed) == (True, closed)
    reviewed = {event["text_key"] for event in site.workspace.private_ledger.events("review")}
    assert reviewed.isdisjoint(key for key, *_ in after)
