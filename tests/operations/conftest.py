"""One small workspace with every pipeline in it, built once and copied by the tests that change it."""

import shutil
import subprocess

import pytest

from benchmarks.fault_rig import Nights


@pytest.fixture(scope="session")
def nights(prefect_server, tmp_path_factory):
    from prefect.settings import get_current_settings

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", get_current_settings().api.url)
        return Nights(tmp_path_factory.mktemp("nights"), other_pipelines_on=1)


@pytest.fixture(scope="session")
def published(nights):
    """The workspace after its second night. Tests leave it as it is."""
    return nights.undisturbed[0]


@pytest.fixture(scope="session")
def can_unshare():
    return bool(shutil.which("unshare")) and not subprocess.run(["unshare", "-nm", "true"]).returncode
