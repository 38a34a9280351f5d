"""Every pipeline's models, as a reviewer meets them."""

import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from trilha.cli import app
from warehouse.store.workspace import Workspace

RELOAD = """
import os, sys
os.environ.update(MLFLOW_ALLOW_PICKLE_DESERIALIZATION="false", MLFLOW_DISABLE_TELEMETRY="true")
import mlflow, pandas

def refuse_pickle(event, arguments):
    # Numba keeps its own compiled code that way.
    if event == "pickle.find_class" and "numba" not in sys._getframe(1).f_code.co_filename:
        raise RuntimeError(f"something unpickled {arguments}")

sys.addaudithook(refuse_pickle)
mlflow.set_tracking_uri(sys.argv[1])
mlflow.set_registry_uri(sys.argv[1])
for version in mlflow.MlflowClient().search_model_versions():
    example, logged = (
        pandas.read_parquet(mlflow.artifacts.download_artifacts(run_id=version.run_id, artifact_path=name))
        for name in ("example.parquet", "predictions.parquet")
    )
    predicted = mlflow.pyfunc.load_model(f"models:/{version.name}/{version.version}").predict(example)
    predicted.to_parquet("again.parquet", index=False)
    pandas.testing.assert_frame_equal(pandas.read_parquet("again.parquet"), logged)
    assert "prefect" not in sys.modules, version.name
    print(f"{version.name}/{version.version}")
"""
STORED = {".safetensors", ".json", ".parquet", ".yaml", ".txt", ".md", ".csv", ".toml", ".png", ".svg", ""}


def registered(root):
    return {f"{event['model']}/{event['version']}" for event in Workspace(root).ledger.events("model")}


def test_each_model_loads_in_a_fresh_process_without_prefect_and_repeats_its_logged_predictions(
    published, tmp_path
):
    command = [sys.executable, "-c", RELOAD, f"sqlite:///{published}/mlflow.db"]
    assert set(subprocess.check_output(command, text=True, cwd=tmp_path).split()) == registered(published)
    assert {file.suffix for file in Path(published, "store/mlflow").rglob("*") if file.is_file()} <= STORED


def test_each_model_can_be_compared(published):
    names = {version.partition("/")[0] for version in registered(published)}
    assert len(names) >= 4
    for name in names:
        result = CliRunner().invoke(app, ["models", "compare", name, "--workspace", str(published)])
        assert result.exit_code == 0, (name, result.exception)
        assert "(champion)" in result.output
        assert " to " in result.output
