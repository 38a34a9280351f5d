"""Registry review, on a pipeline whose model is a mean and whose later versions wait for a reviewer."""

import pandas as pd
import pyarrow.csv
import pytest

from flows.pipelines import Pipeline
from flows.settings import Settings
from tasks.registry.candidate import Gate, TrainedModel, candidate, model_folder
from tasks.registry.client import Registry
from tasks.registry.pyfunc import KINDS
from tasks.registry.register import register
from tasks.runtime.ingest import load
from tasks.runtime.step import step
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate
from tests.marks import use_pipelines
from warehouse.errors import InputError
from warehouse.schema.tables import MODEL_VERSION, Column, Table
from warehouse.store.manifest import LoadedFile

HEIGHTS = Table("core.heights", "One row per height.", (Column("height", "DOUBLE", "In metres."),))
USUAL = Table("marts.usual", "One row.", (Column("height", "DOUBLE", "The mean."), MODEL_VERSION))
NAME = "class.usual"


class Usual:
    def __init__(self, folder):
        self.mean = float((folder / "mean").read_text())

    def predict(self, frame):
        return pd.DataFrame({"gap": frame["height"] - self.mean})

    def evaluate(self, outputs):
        [heights] = [output.read(HEIGHTS).to_pandas() for output in set(outputs) if output.files(HEIGHTS)]
        error = self.predict(heights)["gap"].abs().mean()
        return {"error": (error, error - 0.1, error + 0.1)}


@step
def load_heights(context, file) -> LoadedFile:
    context.write(HEIGHTS, pyarrow.csv.read_csv(file.path))
    return LoadedFile()


@step
def train_usual(context, loaded) -> TrainedModel:
    mean = loaded.read(HEIGHTS).to_pandas()["height"].mean()
    (model_folder(context) / "mean").write_text(str(mean))
    example = pd.DataFrame({"height": [1.0]})
    return candidate(context, Usual, example, {}, {}, [Gate("mean", mean, at_most=5)], "A mean.")


@step
def state_usual(context, champion):
    context.write(USUAL, [{"height": Usual(champion.folder).mean, "model_version": champion.model_version}])


@subflow
def measure_heights(dataset):
    [source] = load(dataset, load_heights)
    champion = register(dataset, "usual", train_usual(dataset, source.output), waits_for_review=True).champion
    stage(dataset, validate(dataset, [state_usual(dataset, champion)]))


def heights(run):
    measure_heights.map(run.open(run.subfolders("assessments")))


@pytest.fixture(autouse=True)
def only_the_heights_pipeline(monkeypatch):
    use_pipelines(
        monkeypatch, [HEIGHTS, USUAL], heights=Pipeline(f"{__name__}:heights", "", ("assessments",))
    )
    monkeypatch.setitem(KINDS, "usual", f"{__name__}:Usual")


def train(site, *means):
    for mean in means:
        site.put("assessments/class/heights.csv", f"height\n{mean}\n")
        assert not site.run().failures


def serving_tonight(site):
    assert not site.run().failures
    return site.query("SELECT model_version, height FROM marts.usual")[0]


def refusal(site, *arguments):
    error = site.command("models", *arguments).exception
    assert isinstance(error, InputError)
    return str(error)


def move_alias(site, version):
    Registry(site.workspace, Settings().registry).client.set_registered_model_alias(NAME, "champion", version)


def test_a_challenger_is_compared_promoted_and_rolled_back_and_each_decision_stays(site):
    train(site, 1, 2)
    listed = site.command("models", "list").output
    assert [line.split()[:3] for line in listed.splitlines() if NAME in line] == [
        [f"{NAME}/1", "champion", "passed"],
        [f"{NAME}/2", "challenger", "passed"],
    ]
    compared = " ".join(site.command("models", "compare").output.split())
    assert "version 1 (champion) version 2 (challenger)" in compared
    assert "error 1.0000 (0.9000 to 1.1000) 0.0000 (-0.1000 to 0.1000)" in compared
    assert "2 passed mean is 2, and must be at most 5" in compared

    assert site.command("models", "promote", "--reason", "closer").exit_code == 0
    assert serving_tonight(site) == (f"{NAME}/2", 2)
    before = site.query("FROM meta.model_decisions ORDER BY decided_at")
    train(site, 3)
    site.command("models", "promote", f"{NAME}/3", "--reason", "newer")
    for version in (2, 1):
        assert site.command("models", "rollback", NAME).exit_code == 0
        assert serving_tonight(site) == (f"{NAME}/{version}", version)
    assert "no earlier champion" in refusal(site, "rollback", NAME)

    site.command("rollback")
    assert site.query("FROM meta.model_decisions ORDER BY decided_at")[: len(before)] == before
    live_then = "SELECT arg_max(live_version, decided_at) FROM meta.model_decisions WHERE decided_at <= ?"
    assert [site.query(live_then, row[0])[0][0][-1] for row in before] == ["1", "1", "2"]


def test_an_alias_moved_in_mlflow_serves_and_is_recorded_unless_that_version_failed_its_gates(site):
    train(site, 1, 2, 9)
    move_alias(site, "2")
    assert serving_tonight(site) == (f"{NAME}/2", 2)
    assert site.query("SELECT live_version FROM meta.model_decisions WHERE decided_by = 'mlflow'") == [
        (f"{NAME}/2",)
    ]

    assert "has not passed its gates" in refusal(site, "promote", f"{NAME}/3", "--reason", "anyway")
    move_alias(site, "3")
    [failure] = site.run().failures
    assert "has not passed its gates" in failure
    assert site.query("SELECT height FROM marts.usual") == [(2,)]
    assert site.command("models", "rollback", NAME).exit_code == 0
    assert serving_tonight(site) == (f"{NAME}/2", 2)


def test_mistakes_get_a_message(site):
    assert "No model" in site.command("models", "list").output
    assert "no model has been registered" in refusal(site, "compare")
    train(site, 1)
    assert f"Did you mean {NAME}?" in refusal(site, "compare", "usual")
    assert "no such version" in refusal(site, "compare", f"{NAME}/one")
    assert "no such version" in refusal(site, "compare", NAME, "--against", "7")
    assert "no challenger" in refusal(site, "promote", NAME, "--reason", "why not")
    assert "it is empty" in refusal(site, "promote", f"{NAME}/1", "--reason", " ")
    assert "version 1 (champion)" in site.command("models", "compare", NAME).output
