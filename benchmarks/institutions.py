"""Time `trilha run` on one study in a new workspace, start-up included, or hold the scores to known merit.

python -m benchmarks.institutions --rows 12100
python -m benchmarks.institutions --capes capes_2010.csv
python -m benchmarks.institutions --merit
"""

import argparse
import csv
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import trilha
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
    night = trilha(workspace.root, "run")
    print(night.output, night, sep="\n")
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
