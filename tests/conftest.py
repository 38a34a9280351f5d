"""Fixtures that all tests share. Every test runs against the real Prefect, DuckDB, GX and MLflow."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest

from flows.temporary_server import WITHOUT_HISTORY
from tasks.conditions import encoder_files
from tasks.registry.pyfunc import output_holding
from warehouse.database import read_only
from warehouse.responses.assessment import MANIFEST, Assessment
from warehouse.sources import inbox
from warehouse.store.manifest import latest_manifest
from warehouse.store.workspace import Workspace

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
# Training the concern model takes a while, so a test has none unless it asks for `sentence_encoder`.
ENCODER = os.environ.setdefault("TESTED_ENCODER", str(encoder_files.folder()))
os.environ["TRILHA_ENCODER"] = str(Path(__file__).with_name("no-encoder"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one worker: those of a file, and all that use `nights`."""
    with_nights = {item.path for item in items if "nights" in item.fixturenames}
    for item in items:
        group = "nights" if item.path in with_nights else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
        if {"shared_data", "new_site"} <= {*item.fixturenames} or "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


class Site:
    """A workspace as its operator and analysts see it."""

    def __init__(self, root):
        self.root, self.workspace = root, Workspace(root)
        self.workspace.inbox.mkdir(parents=True, exist_ok=True)

    def put(self, name, content):
        """Write text or bytes, or copy a file, to `inbox/NAME`."""
        path = self.workspace.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.read_bytes() if isinstance(content, Path) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, toml):
        self.workspace.settings_file.write_text(toml)

    def run(self, **options):
        from flows.nightly import run_night

        return run_night(self.workspace, **options)

    @property
    def mlflow_uri(self):
        return f"sqlite:///{self.root}/mlflow.db"

    @property
    def datasets(self):
        """As the current release has them."""
        return latest_manifest(self.workspace).datasets

    def assessment(self, name):
        return Assessment(output_holding(self.datasets[name].outputs, MANIFEST).path)

    def query(self, sql, *parameters, restricted=False):
        with read_only(self.workspace.database(restricted)) as connection:
            return connection.execute(sql, parameters).fetchall()

    def command(self, *arguments):
        """Run `trilha ARGUMENTS` in this process. An InputError is the result's `exception`."""
        from typer.testing import CliRunner

        from trilha.cli import app

        return CliRunner().invoke(app, list(map(str, arguments)), env={"TRILHA_WORKSPACE": str(self.root)})


@pytest.fixture(scope="session")
def prefect_server():
    """One Prefect server for the whole session, unless PREFECT_API_URL names one."""
    from prefect.testing.utilities import prefect_test_harness

    if os.environ.get("PREFECT_API_URL"):
        yield
    else:
        with ExitStack() as stack:
            with mock.patch.dict(os.environ, WITHOUT_HISTORY):
                stack.enter_context(prefect_test_harness(server_startup_timeout=120))
            yield


@pytest.fixture(scope="session")
def new_site(prefect_server, tmp_path_factory):
    """Makes an empty Site; for fixtures of any scope."""
    from tasks.registry.database import own_database

    # MLflow takes seconds to make its tables, so that is done once.
    template = Workspace(tmp_path_factory.mktemp("template"))
    template.store.mkdir()
    own_database(template)

    def make():
        site = Site(tmp_path_factory.mktemp("workspace"))
        shutil.copy(template.root / "mlflow.db", site.root)
        return site

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inbox, "SETTLE_SECONDS", 0)
        yield make


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def marks_pipeline(monkeypatch):
    """The pipeline of tests/marks.py, in place of the real ones."""
    from tests import marks

    marks.install(monkeypatch)


@pytest.fixture(scope="module")
def sentence_encoder():
    with mock.patch.dict(os.environ, TRILHA_ENCODER=ENCODER):
        if not encoder_files.is_installed():
            pytest.skip("the sentence encoder is not installed: type `trilha fetch-encoder`")
        yield encoder_files.open_encoder()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as it,
    ):
        yield it


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real public data is not in ../shared/data")
    return SHARED_DATA
