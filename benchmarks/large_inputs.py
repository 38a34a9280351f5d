"""Whole nights on large inputs of other shapes, then a registered model used from another process.

    python benchmarks/large_inputs.py FOLDER [CASE ...]

The zip case packs the year that night.py left in FOLDER/year.
"""

import shutil
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
from timing import timed, trilha

from warehouse.database import read_only
from warehouse.store.workspace import Workspace

FROM_MLFLOW = """
import sys, time, mlflow, pandas
mlflow.set_tracking_uri(f"sqlite:///{sys.argv[1]}/mlflow.db")
model = mlflow.pyfunc.load_model("models:/test.boltzmann@champion")
answers = pandas.read_csv(sys.argv[2], dtype={"student_id": str}, nrows=int(sys.argv[3]))
started = time.perf_counter()
print(f"{len(model.predict(answers)):,} students in {time.perf_counter() - started:.2f} s")
"""


def answers(students: int, items: int, each: int) -> tuple[np.ndarray, np.ndarray]:
    """Which items each student saw, and whether a 2PL got them right: both (students, each)."""
    rng = np.random.default_rng(1)
    stride = items // each
    seen = np.arange(each) * stride + rng.integers(stride, size=(students, each))
    slope, difficulty = rng.uniform(0.6, 2, items), rng.normal(size=items)
    logits = slope[seen] * (rng.normal(size=(students, 1)) - difficulty[seen])
    return seen, (rng.logistic(size=seen.shape) < logits).astype(np.int8)


def long_log(inbox: Path, students: int, items: int, each: int) -> None:
    seen, right = answers(students, items, each)
    item_ids = pa.array([f"Q{item}" for item in range(items)]).take(seen.ravel())
    rows = {"student_id": np.arange(students).repeat(each), "item_id": item_ids, "correct": right.ravel()}
    (inbox / "assessments/test").mkdir(parents=True)
    pyarrow.csv.write_csv(pa.table(rows), inbox / "assessments/test/responses.csv")


def workbook(inbox: Path, students: int = 20_000, items: int = 50) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["student_id", *(f"Q{item}" for item in range(items))])
    for student, row in enumerate(answers(students, items, items)[1].tolist()):
        sheet.append([f"{student:06}", *row])
    (inbox / "assessments/test").mkdir(parents=True)
    book.save(inbox / "assessments/test/responses.xlsx")


def zipped_year(inbox: Path) -> None:
    (inbox / "enem").mkdir(parents=True)
    with zipfile.ZipFile(
        inbox / "enem/microdados.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for file in (inbox.parents[1] / "year").iterdir():
            archive.write(file, f"DADOS/{file.name}")


CASES: dict[str, Callable[[Path], None]] = {
    "class": partial(long_log, students=30, items=20, each=20),
    "xlsx": workbook,
    "2000-items": partial(long_log, students=10_000, items=2000, each=100),
    "10-million-answers": partial(long_log, students=200_000, items=500, each=50),
    "zip": zipped_year,
}


def main(folder: Path, cases: list[str]) -> None:
    for case in cases or CASES:
        workspace = Workspace(folder / case)
        shutil.rmtree(workspace.root, ignore_errors=True)
        CASES[case](workspace.inbox)
        night = trilha(workspace.root, "run")
        _, step, seconds = max(workspace.ledger.last("run_finished")["timings"], key=lambda each: each[2])
        with read_only(workspace.database()) as connection:
            [(student,)] = connection.execute(
                "SELECT student_id FROM marts.student_traits LIMIT 1"
            ).fetchall()
        plan = trilha(workspace.root, "student", student)
        print(f"{case:20}{night}; {step} {seconds:.1f} s; one student {plan.seconds:.2f} s", flush=True)
        for rows in (50, 500_000) if case == "10-million-answers" else ():
            log = workspace.inbox / "assessments/test/responses.csv"
            served = timed(sys.executable, "-c", FROM_MLFLOW, workspace.root, log, rows)
            print(f"{'  from MLflow':20}{served}; {served.output.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
