"""Time `trilha run` on one study in a new workspace, start-up included, or hold the scores to known merit.

python benchmarks/institutions.py --rows 12100
python benchmarks/institutions.py --capes capes_2010.csv
python benchmarks/institutions.py --merit
"""

import argparse
import csv
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from models.institutions import scoring, size
from trilha.simulate.institutions import INPUTS, simulate_size_and_merit, write_study
from warehouse.database import read_only
from warehouse.store.workspace import Workspace

STUDIES = 100
CAPES_TEXT = ("Area", "Instituicao", "Modalidade", "Conceito")
CAPES_STUDY = """
outputs = ["Dissertacoes", "Teses", "A1", "A2", "B1", "Conferencias", "Livros"]
efficiency_inputs = ["Docentes"]
known_grade = "Conceito"
grade_order = ["Tres", "Quatro", "Cinco", ["Seis", "Sete"]]
"""


def write_capes(folder: Path, table: Path) -> None:
    """Every numeric column is offered as an input."""
    folder.mkdir(parents=True)
    shutil.copyfile(table, folder / "indicators.csv")
    with table.open() as file:
        inputs = [name for name in next(csv.reader(file)) if name not in CAPES_TEXT]
    (folder / "study.toml").write_text(f"inputs = {json.dumps(inputs)}{CAPES_STUDY}")


def measure(workspace: Workspace) -> None:
    started = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("trilha"), "run", "--workspace", workspace.root], check=True
    )
    seconds = time.perf_counter() - started
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"\n{seconds:.1f} s, {gigabytes:.2f} GB in the largest process")

    steps: Counter[str] = Counter()
    for record in workspace.store.glob("datasets/*/*/step.json"):
        steps[record.parent.name.rpartition("-")[0]] += json.loads(record.read_text()).get("seconds", 0)
    for name, spent in [*steps.most_common(), ("start-up, registry and release", seconds - steps.total())]:
        print(f"{spent:6.1f} s  {name}")
    with read_only(workspace.database(False)) as connection:
        kept = "(SELECT count(*) FILTER (is_kept) FROM marts.input_selection) AS inputs_kept"
        connection.sql(f"SELECT institutions, COLUMNS('accuracy'), {kept} FROM marts.studies").show(
            max_width=140
        )
        connection.sql("SELECT COLUMNS('^size_') FROM marts.studies").show()


def recover_merit(institutions: int) -> None:
    """Rank correlations over simulated studies whose outputs are size times merit."""
    found = []
    for seed in range(STUDIES):
        staff, merit, *columns = simulate_size_and_merit(institutions, seed).values()
        outputs, groups = np.column_stack(columns), np.full(institutions, -1)
        grows = np.array([size.growth(column, staff) > 0 for column in columns])
        both = (
            scoring.measures(outputs, groups, scoring.Ranks),
            size.measures_for_size(outputs, groups, scoring.Ranks, staff, grows),
        )
        scores = [scoring.measure(outputs, measures).mean(axis=1) for measures in both]
        found.append([[size.rank_correlation(score, each) for each in (merit, staff)] for score in scores])
    for name, (with_merit, with_size) in zip(
        ("score", "score_for_size"), np.abs(found).transpose(1, 2, 0), strict=True
    ):
        print(
            f"{institutions:5} institutions, {name:14}"
            f"  merit {with_merit.mean():.2f} (least {with_merit.min():.2f})"
            f"  size {with_size.mean():.2f} (most {with_size.max():.2f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1210, help="simulated programmes")
    parser.add_argument("--capes", type=Path, help="the table of CAPES's 2010 evaluation, to use instead")
    parser.add_argument("--merit", action="store_true", help="how well each score recovers simulated merit")
    arguments = parser.parse_args()
    if arguments.merit:
        for institutions in (47, 1210):
            recover_merit(institutions)
        return
    with tempfile.TemporaryDirectory() as root:
        workspace = Workspace(Path(root))
        folder = workspace.inbox / "institutions" / "study"
        if arguments.capes:
            write_capes(folder, arguments.capes)
        else:
            write_study(folder, arguments.rows, costs=INPUTS)
        measure(workspace)


if __name__ == "__main__":
    main()
