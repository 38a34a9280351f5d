"""A real MLflow server on a real PostgreSQL, and the schemas that MLflow's upgrades leave behind."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import mlflow
import pytest
import sqlalchemy
from alembic import command
from mlflow.store.db import utils as schema
from prefect.client.orchestration import get_client

from flows.serving.supervisor import stop_tree
from tasks.runtime import run as runtime
from tests.marks import sheet, versions
from trilha.simulate.school import pupil_ids
from trilha.simulate.texts import simulate_texts

pytestmark = pytest.mark.usefixtures("marks_pipeline")

PASSWORD = "s3cret4711"
POSTGRES = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(arguments, is_up, **options):
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            deadline = time.monotonic() + 180
            while not is_up():
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield
        finally:
            stop_tree(process.pid)


@pytest.fixture(scope="module")
def postgres():
    """Makes an empty database, and returns its address."""
    if POSTGRES is None:
        pytest.skip("PostgreSQL is not installed")
    account, port = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if account:
            shutil.chown(folder, "postgres")
        initdb = [POSTGRES / "initdb", "-D", folder, "-U", "trilha", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, **account)
        server = [POSTGRES / "postgres", "-D", folder, "-F", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        client = ["-h", "127.0.0.1", "-p", str(port), "-U", "trilha"]

        def create(name):
            subprocess.run([POSTGRES / "createdb", *client, name], check=True)
            return f"postgresql+psycopg2://trilha:{PASSWORD}@127.0.0.1:{port}/{name}"

        with started(
            server, lambda: not subprocess.run([POSTGRES / "pg_isready", "-q", *client]).returncode, **account
        ):
            yield create


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    """The server's address, with a password in it."""
    port, folder = free_port(), tmp_path_factory.mktemp("mlflow")
    arguments = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        postgres("served"),
        "--workers",
        "1",
    ]
    arguments += ["--host", "127.0.0.1", "--port", str(port), "--artifacts-destination", folder]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with started(
        arguments, is_up, cwd=folder, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ):
        yield f"http://me:{PASSWORD}@127.0.0.1:{port}"


def use(site, address):
    site.configure(f'[registry]\ntracking_uri = "{address}"\n[conditions]\nmodel = "linear"\n')
    return site


def one_revision_back(address):
    engine = sqlalchemy.create_engine(address)
    with engine.begin() as connection:
        config = schema._get_alembic_config(address)
        config.attributes["connection"] = connection
        command.downgrade(config, "-1")
    engine.dispose()


def revision(address):
    return schema._get_schema_version(sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool))


def test_a_night_with_texts(site, server):
    simulate_texts(use(site, server).workspace.inbox, pupil_ids(40))
    # The card lists each file, and so do the tags.
    corpus = site.workspace.inbox / "texts/labelled/simulated.csv"
    header, *lines = corpus.read_text().splitlines(keepends=True)
    corpus.unlink()
    for part in range(20):
        site.put(f"texts/labelled/{'long name ' * 20}{part}.csv", "".join([header, *lines[part::20]]))
    assert site.run().failures == []
    screened = "SELECT count(*), min(model_version) FROM marts.condition_predictions"
    assert site.query(screened, restricted=True) == [(40, "labelled-texts.screener/1")]

    client = mlflow.MlflowClient(server, server)
    champion = client.get_model_version_by_alias("labelled-texts.screener", "champion")
    card = Path(client.download_artifacts(champion.run_id, "model_card.md")).read_text()
    assert len(card) > 5000 >= len(champion.description) > 500
    assert card.startswith(champion.description.rpartition("\n\n")[0])

    assert PASSWORD not in str([run.model_dump() for run in get_client(sync_client=True).read_flow_runs()])
    kept = [file for file in site.root.rglob("*") if file.is_file() and file.name != "trilha.toml"]
    assert [file for file in kept if PASSWORD.encode() in file.read_bytes()] == []


def test_two_workspaces_share_a_registry_and_outlive_a_deleted_experiment(new_site, server):
    first, second = use(new_site(), server), use(new_site(), server)
    client = mlflow.MlflowClient(server, server)
    for night, marks in enumerate([(4, 6), (5, 7)], 1):
        for site, shift in ((first, 0), (second, 1)):
            site.put("assessments/a/marks.csv", sheet(*(mark + shift for mark in marks)))
            assert site.run().failures == []
            assert site.query("SELECT gap FROM marts.gaps ORDER BY gap") == [(-1,), (1,)]
        assert versions(first) == [f"a.mean/{night}"]
        assert versions(second)[0].endswith(f".a.mean/{night}")
        client.delete_experiment(client.get_experiment_by_name("a.mean").experiment_id)
    assert "another workspace has the usual name" in second.command("status").output


def test_a_servers_database_is_never_migrated(site, postgres):
    address = postgres("behind")
    site.put("assessments/a/marks.csv", sheet(4))
    assert use(site, address).run().failures == []
    one_revision_back(address)
    before = revision(address)
    [failure] = site.run().failures
    assert "mlflow db upgrade" in failure
    assert PASSWORD not in failure
    assert revision(address) == before


def test_our_own_database_is_migrated_and_a_newer_one_is_left_whole(site):
    site.put("assessments/a/marks.csv", sheet(4))
    site.run()
    latest = revision(site.mlflow_uri)
    one_revision_back(site.mlflow_uri)
    # In a process of its own, since MLflow keeps a database that it has opened.
    listed = subprocess.check_output(
        [Path(sys.executable).with_name("trilha"), "models", "list", "--workspace", site.root]
    )
    assert b"champion" in listed
    assert revision(site.mlflow_uri) == latest

    with closing(sqlite3.connect(site.root / "mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    content = (site.root / "mlflow.db").read_bytes()
    assert "a newer MLflow" in site.run().failures[0]
    assert (site.root / "mlflow.db").read_bytes() == content


def test_an_unreachable_server_is_tried_again_for_one_dataset_and_not_for_each(site, monkeypatch):
    monkeypatch.setattr(runtime, "RETRY_DELAYS", [0, 0])
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    connections, connect = [], socket.socket.connect
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            socket.socket, "connect", lambda self, to: connections.append(to) or connect(self, to)
        )
        for name in "abc":
            site.put(f"assessments/{name}/marks.csv", sheet(4, prefix=name))
        failures = use(site, f"http://me:{PASSWORD}@127.0.0.1:{deaf.getsockname()[1]}").run().failures
        assert connections.count(deaf.getsockname()) == 3
    assert ["did not answer" in failure and PASSWORD not in failure for failure in failures] == [True] * 3
