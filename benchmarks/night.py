"""A whole simulated ENEM year from the inbox to a release, beside one DuckDB scan of the same file.

    python benchmarks/night.py FOLDER [--students 5513733] [--bank FOLDER_OF_ITEM_FILES] [--peers PYTHON]

The year is simulated into FOLDER/year unless it is there. FOLDER/workspace is made afresh, and left for
other_nights.py. With --peers, a Python that has pandas, pyarrow, scikit-learn and theta-irt, analyst.py
is timed too.
"""

import argparse
import re
import shutil
import time
from pathlib import Path

from timing import timed, trilha

from trilha.simulate.enem import simulate_enem
from warehouse.database import connect
from warehouse.store.workspace import Workspace

PER_AREA = ("TP_PRESENCA", "CO_PROVA", "TX_RESPOSTAS", "TX_GABARITO", "NU_NOTA")
NEEDED = (
    *("NU_INSCRICAO", "NU_ANO", "TP_LINGUA", "TP_SEXO", "TP_COR_RACA", "TP_ESCOLA", "SG_UF_PROVA", "Q006"),
    *(f"{column}_{area}" for column in PER_AREA for area in ("CN", "CH", "LC", "MT")),
)


def scan_seconds(rows: Path) -> float:
    """The quicker of two scans, so that the file is in the page cache."""
    select = f"SELECT {', '.join(f'max({name})' for name in NEEDED)} FROM read_csv(?, encoding = 'latin-1')"
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        with connect() as connection:
            connection.execute(select, [str(rows)]).fetchall()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main(folder: Path, students: int, bank: Path | None, peers: Path | None) -> None:
    year, workspace = folder / "year", Workspace(folder / "workspace")
    if not year.exists():
        simulate_enem(year, students)
    shutil.rmtree(workspace.root, ignore_errors=True)
    (workspace.inbox / "enem").mkdir(parents=True)
    files = {file.name: file for file in (*(bank.iterdir() if bank else ()), *year.iterdir())}
    for name, file in files.items():
        (workspace.inbox / "enem" / name).symlink_to(file.resolve())

    scan = scan_seconds(year / "MICRODADOS_ENEM_2018.csv")
    night = trilha(workspace.root, "run")
    stages: dict[str, float] = {}
    for _, stage, seconds in workspace.ledger.last("run_finished")["timings"]:
        stages[stage] = stages.get(stage, 0) + seconds
    # The ledger's record of a run goes into its release, so it cannot hold the time that publishing took.
    stages["publish"] = sum(map(float, re.findall(r"([\d.]+) s  release: publish", night.output)))
    stages["start-up and exit"] = night.seconds - sum(stages.values())
    for stage, seconds in stages.items():
        print(f"{stage:32}{seconds:7.2f} s")
    print(f"{'one DuckDB scan':32}{scan:7.2f} s")
    print(f"{'the night':32}{night}, {night.seconds / scan:.1f} times the scan", flush=True)
    for sample in (["100000"], []) if peers else ():
        analyst = timed(peers, Path(__file__).with_name("analyst.py"), year, folder, *sample)
        title = "an analyst's script, sampling" if sample else "an analyst's script"
        print(f"{title:32}{analyst}, {analyst.seconds / night.seconds:.1f} times the night", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--students", type=int, default=5_513_733)
    parser.add_argument("--bank", type=Path)
    parser.add_argument("--peers", type=Path)
    main(**vars(parser.parse_args()))
