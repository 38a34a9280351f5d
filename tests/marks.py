"""A pipeline small enough to run many times: marks in, their mean as a model, and each one's gap out."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from expectations.suite import Check, Suite
from flows import settings  # noqa: F401  (its model must be made from the real pipelines)
from flows.pipelines import PIPELINES, Pipeline
from tasks.registry.candidate import Gate, TrainedModel, candidate, model_folder
from tasks.registry.pyfunc import KINDS
from tasks.registry.register import register
from tasks.runtime.ingest import load
from tasks.runtime.step import step
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate
from warehouse.schema import catalog
from warehouse.schema.tables import MODEL_VERSION, Column, Table
from warehouse.store.manifest import LoadedFile

STUDENT = Column("student_id", "VARCHAR", "Who.")
MARKS = Table(
    "core.marks", "One row per mark.", (STUDENT, Column("mark", "DOUBLE", "Out of ten.", between=(0, 10)))
)
GAP = Column("gap", "DOUBLE", "To the mean.", between=(-4.9, 4.9))
GAPS = Table("marts.gaps", "One row per mark.", (STUDENT, GAP, MODEL_VERSION))
WHOLE = Suite(
    "marks", "SELECT mark = round(mark) AS is_whole FROM core.marks", (Check("is_whole", "marks are whole"),)
)


class Mean:
    def __init__(self, folder):
        self.mean = float((folder / "mean").read_text())

    def predict(self, frame):
        return pd.DataFrame({"gap": frame["mark"] - self.mean})


@step
def load_marks(context, file) -> LoadedFile:
    options = pyarrow.csv.ConvertOptions(column_types={"student_id": pa.string()})
    rows = pyarrow.csv.read_csv(file.path, convert_options=options)
    pq.write_table(
        rows.append_column("line", pa.array(np.arange(len(rows)) + 2)), context.path / "lines.parquet"
    )
    context.write(MARKS, rows)
    return LoadedFile(rows_read=len(rows))


@step
def train_mean(context, loaded) -> TrainedModel:
    [(mean,)] = context.sql("SELECT avg(mark) FROM core.marks", *loaded).fetchall()
    (model_folder(context) / "mean").write_text(str(mean))
    example = pd.DataFrame({"mark": [5.0]})
    return candidate(context, Mean, example, {}, {"mean": mean}, [Gate("mean", mean, at_least=1)], "A mean.")


@step
def find_gaps(context, loaded, champion):
    select = "SELECT student_id, mark - $1 AS gap, $2 AS model_version FROM core.marks"
    parameters = [Mean(champion.folder).mean, champion.model_version]
    context.write(GAPS, context.sql(select, *loaded, parameters=parameters))


@subflow
def mark_test(dataset):
    load(dataset, load_marks, roster=lambda _: dataset.name)
    stage(dataset, validate(dataset, dataset.loaded, WHOLE))
    if champion := register(dataset, "mean", train_mean(dataset, dataset.loaded)).champion:
        stage(dataset, validate(dataset, [find_gaps(dataset, dataset.loaded, champion)]))


def marks(run):
    mark_test.map(run.open(run.subfolders("assessments")))


def use_pipelines(monkeypatch, tables, **pipelines):
    """These pipelines alone. Only the tables that they may need are kept, which makes a release quicker."""
    for name in set(PIPELINES) - set(pipelines):
        monkeypatch.delitem(PIPELINES, name)
    for name, pipeline in pipelines.items():
        monkeypatch.setitem(PIPELINES, name, pipeline)
    kept = [
        t for t in catalog.DECLARED.values() if t.restricted or t.schema == "meta" or "condition" in t.name
    ]
    monkeypatch.setattr(
        catalog, "DECLARED", {t.name: t for t in (*catalog.needed_by(t.name for t in kept), *tables)}
    )


def install(monkeypatch):
    pipeline = Pipeline(f"{__name__}:marks", "marks", ("assessments",))
    use_pipelines(monkeypatch, [MARKS, GAPS], marks=pipeline, conditions=PIPELINES["conditions"])
    monkeypatch.setitem(KINDS, "mean", f"{__name__}:Mean")


def sheet(*marks, prefix="pupil"):
    return "student_id,mark\n" + "".join(f"{prefix}-{n},{mark}\n" for n, mark in enumerate(marks))


def published(site):
    return [mark for (mark,) in site.query("SELECT mark FROM core.marks ORDER BY mark")]


def versions(site):
    return [version for (version,) in site.query("SELECT DISTINCT model_version FROM marts.gaps ORDER BY 1")]
