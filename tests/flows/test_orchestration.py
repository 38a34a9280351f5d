"""A night as Prefect records it, and what is tried again."""

import errno
import logging
import time

import duckdb
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow
from prefect.logging import get_logger
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED, temporary_settings
from prefect.testing.utilities import prefect_test_harness

from flows.nightly import NightFailed, nightly
from tasks.runtime import run as runtime
from tasks.runtime.subflow import subflow
from tests import marks
from tests.marks import published, sheet, versions
from warehouse.errors import InputError
from warehouse.schema import catalog
from warehouse.sources import inbox

pytestmark = pytest.mark.usefixtures("marks_pipeline")


@pytest.fixture
def client(prefect_server):
    """Of a server that, unlike the session's, records tasks."""
    EventsWorker.drain_all()  # It would go on sending to the server that it knows.
    with (
        temporary_settings({PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED: True}),
        prefect_test_harness(server_startup_timeout=120),
        get_client(sync_client=True) as opened,
    ):
        yield opened


def night_in_prefect(site, client):
    """The parent's state, and its subflows by name."""
    state = nightly(str(site.root), return_state=True)
    parent = FlowRunFilter(parent_flow_run_id={"any_": [state.state_details.flow_run_id]})
    return state, {run.name: run for run in client.read_flow_runs(flow_run_filter=parent)}


def tasks_of(client, flow_run_id, count):
    """The server stores them a moment after it is told."""
    EventsWorker.drain_all()
    deadline, found = time.monotonic() + 60, []
    while sum(task.state.is_final() for task in found) < count and time.monotonic() < deadline:
        time.sleep(0.1)
        found = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run_id]}))
    return sorted(found, key=lambda task: task.start_time)


def test_only_the_bad_dataset_is_red_and_a_quiet_one_has_no_subflow(site, client, caplog):
    caplog.set_level(logging.INFO)
    site.put("assessments/quiet/marks.csv", sheet(5))
    site.run()
    site.put("assessments/good {x}/marks.csv", sheet(4, 6))
    site.put("assessments/bad/marks.csv", sheet(11))
    state, subflows = night_in_prefect(site, client)
    assert state.is_failed()
    assert {name: run.state.name for name, run in subflows.items()} == {
        "good {x}": "Completed",
        "bad": "Failed",
    }
    assert "mark runs from 0 to 10" in subflows["bad"].state.message
    assert subflows["bad"].parameters.keys() == {"run_id", "dataset"}

    steps = tasks_of(client, subflows["good {x}"].id, 6)
    names = {task.id: task.name for task in steps}
    after = [(task.name, {names[i.id] for each in task.task_inputs.values() for i in each}) for task in steps]
    assert after == [
        ("load_marks", set()),
        ("validate_tables", {"load_marks"}),
        ("train_mean", {"load_marks"}),
        ("register_mean", {"train_mean"}),
        ("find_gaps", {"load_marks", "register_mean"}),
        ("validate_tables", {"find_gaps"}),
    ]
    failed = tasks_of(client, subflows["bad"].id, 2)
    assert [(task.state.name, task.run_count) for task in failed] == [("Completed", 1), ("Failed", 1)]

    night = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    [summary] = client.read_artifacts(flow_run_filter=night)
    assert "mark runs from 0 to 10" in " ".join(summary.data.split())
    APILogWorker.drain_all()
    runs = [state.state_details.flow_run_id, subflows["bad"].id]
    logs = " ".join(log.message for log in client.read_logs(LogFilter(flow_run_id={"any_": runs})))
    assert "Traceback" not in logs + caplog.text + summary.data

    # A failure that stands is red every night, although nothing is made again.
    assert {name: run.state.name for name, run in night_in_prefect(site, client)[1].items()} == {
        "bad": "Failed"
    }


@pytest.mark.parametrize(("settings", "told"), [("", "mark runs from 0 to 10"), ("[relases]", "relases")])
def test_a_worker_logs_a_failed_night_without_a_traceback(site, caplog, settings, told):
    site.put("assessments/bad/marks.csv", sheet(11))
    site.configure(settings)
    # As `python -m prefect.engine` calls it.
    with pytest.raises((NightFailed, InputError), match=told):
        run_flow(nightly, parameters={"workspace": str(site.root)}, error_logger=get_logger("flow_runs"))
    assert "Traceback" not in caplog.text


def test_a_champion_moves_only_when_its_dataset_publishes(site):
    import mlflow

    def alias():
        return mlflow.MlflowClient(site.mlflow_uri, site.mlflow_uri).get_registered_model("a.mean").aliases

    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    site.put("assessments/a/marks.csv", sheet(0, 10))
    [failure] = site.run().failures
    assert "gap runs from -4.9 to 4.9" in failure
    assert site.query("SELECT model_version FROM meta.models") == [("a.mean/1",), ("a.mean/2",)]
    assert (alias(), site.query("SELECT live_version FROM meta.model_decisions")) == (
        {"champion": 1},
        [("a.mean/1",)],
    )

    site.put("assessments/a/marks.csv", sheet(5, 7))
    assert not site.run().failures
    assert (alias(), versions(site)) == ({"champion": 3}, ["a.mean/3"])


def test_an_upgrade_that_trains_the_same_model_again_registers_nothing(site, monkeypatch):
    site.put("assessments/a/marks.csv", sheet(4, 6))
    site.run()
    monkeypatch.setattr("tasks.runtime.step.code_fingerprint", lambda function: f"new {function.__name__}")
    assert "train_mean" in [step for _, step, _ in site.run().timings]
    assert versions(site) == ["a.mean/1"]


def test_nothing_is_built_on_a_dataset_that_fails_in_its_second_subflow(site, monkeypatch):
    seen = []

    @subflow
    def finish(dataset, others):
        if dataset.name == "a":
            raise InputError("a", "it fails late.", "Mend it.")
        seen.append(others)

    def two_stages(run):
        datasets = run.open(run.subfolders("assessments"))
        marks.mark_test.map(datasets)
        finish.map(datasets, [dataset.name for dataset in datasets if not dataset.has_failed])

    monkeypatch.setattr(marks, "marks", two_stages)
    site.put("assessments/a/marks.csv", sheet(4))
    site.put("assessments/b/marks.csv", sheet(5))
    assert len(site.run().failures) == 1
    assert (seen[-1], published(site), versions(site)) == (["b"], [5], ["b.mean/1"])


def test_a_table_that_is_not_in_the_catalog_is_an_error(site, monkeypatch):
    monkeypatch.delitem(catalog.DECLARED, marks.GAPS.name)
    site.put("assessments/a/marks.csv", sheet(4))
    [failure] = site.run().failures
    assert "marts.gaps must be declared" in failure


@pytest.fixture
def failing(monkeypatch):
    """Makes a function raise an error the first so many times, and returns the list of its calls."""
    monkeypatch.setattr(runtime, "RETRY_DELAYS", [0, 0])

    def patch(owner, name, error, times):
        original, calls = getattr(owner, name), []

        def flaky(*arguments, **options):
            calls.append(arguments)
            if len(calls) <= times:
                raise error
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, flaky)
        return calls

    return patch


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (inbox, "checksum", OSError(errno.EIO, "Input/output error")),
        (marks.pyarrow.csv, "read_csv", OSError(errno.ESTALE, "Stale file handle")),
        (marks.pyarrow.csv, "read_csv", duckdb.IOException("Could not read from file")),
    ],
)
def test_a_fault_that_may_pass_is_tried_three_times(site, failing, owner, name, error):
    site.put("assessments/a/marks.csv", sheet(4))
    calls = failing(owner, name, error, times=5)
    assert len(site.run().failures) == 1
    assert len(calls) == 3
    assert not site.run().failures
    assert published(site) == [4]


def test_bad_data_is_tried_once(site, failing):
    site.put("assessments/a/marks.csv", sheet(4))
    calls = failing(marks.pyarrow.csv, "read_csv", ValueError("no such column"), times=5)
    assert len(site.run().failures) == len(calls) == 1
