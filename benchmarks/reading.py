"""How fast files become rows, beside Arrow's own streaming reader, and how fast a long log loads.

    python -m benchmarks.reading FOLDER

The first run only writes the simulated inputs to FOLDER (3.5 GB). Later runs time them.
"""

import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trilha.simulate.enem import simulate_enem
from warehouse.responses.saving import write_assessment
from warehouse.sources.files.account import Tally
from warehouse.sources.files.table import open_table
from warehouse.sources.school.assembly import own_test
from warehouse.sources.school.cells import ResponseFile
from warehouse.sources.school.columns import read_responses
from warehouse.sources.school.design import AssessmentDesign
from warehouse.store.outputs import Draft

ENEM_COLUMNS = [
    *("NU_INSCRICAO", "NU_ANO", "TP_SEXO", "TP_COR_RACA", "TP_ESCOLA", "SG_UF_PROVA", "TP_LINGUA", "Q006"),
    *(
        f"{name}_{area}"
        for name in ("TP_PRESENCA", "CO_PROVA", "NU_NOTA", "TX_RESPOSTAS", "TX_GABARITO")
        for area in ("CN", "CH", "LC", "MT")
    ),
]


def write_inputs(folder: Path) -> None:
    header, rows = simulate_enem(folder, students=55_137)[0].read_bytes().split(b"\n", 1)
    with (folder / "enem.csv").open("wb") as file:
        file.writelines([header + b"\n", *[rows] * 100])
    with zipfile.ZipFile(folder / "enem.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(folder / "enem.csv", "enem.csv")

    rng = np.random.default_rng(0)
    words = np.array(["aula", "prova", "não", "amanhã,", '"talvez"', "hoje.\n", "escola", "casa", "muito"])
    texts = [" ".join(rng.choice(words, 50)) for _ in range(1000)] * 1000
    pyarrow.csv.write_csv(
        pa.table({"student_id": np.arange(len(texts)), "text": texts}), folder / "texts.csv"
    )

    count = 10_000_000
    log = {name: rng.integers(top, size=count) for name, top in (("student_id", 200_000), ("item_id", 500))}
    log |= {"order": np.arange(count), "correct": rng.integers(2, size=count)}
    pyarrow.csv.write_csv(pa.table(log), folder / "log.csv")


def stream(path: Path, columns: list[str] | None) -> None:
    for _ in open_table(path, path.name).batches(columns):
        pass


def stream_with_arrow_alone(path: Path) -> None:
    """No decoding, trimming, line numbers or bad rows."""
    types = dict.fromkeys(ENEM_COLUMNS, pa.binary())
    convert = pyarrow.csv.ConvertOptions(include_columns=ENEM_COLUMNS, column_types=types)
    for _ in pyarrow.csv.open_csv(path, None, pyarrow.csv.ParseOptions(delimiter=";"), convert):
        pass


def load_log(path: Path) -> None:
    rows, shape = read_responses(open_table(path, path.name))
    test = own_test(
        [ResponseFile(rows, shape, Tally(path.name, rows.num_rows))], [], AssessmentDesign(), {}, "log"
    )
    with tempfile.TemporaryDirectory() as store:
        draft = Draft(Path(store, "log"))
        parts = {"items": test.items, "students": test.students, "answers": test.answers}
        write_assessment(draft, assessment_id="log", roster="default", kind="own", number=1, **parts)
        draft.discard()


def main(folder: Path) -> None:
    if not (folder / "log.csv").exists():
        return write_inputs(folder)
    enem = folder / "enem.csv"
    stream(enem, ENEM_COLUMNS[:1])  # so that every reader finds the file in the cache
    cases: list[tuple[str, Path, Callable[[Path], None]]] = [
        ("ENEM year, Arrow alone", enem, stream_with_arrow_alone),
        ("ENEM year", enem, lambda path: stream(path, ENEM_COLUMNS)),
        ("ENEM year from its zip", folder / "enem.zip", lambda path: stream(path, ENEM_COLUMNS)),
        ("1,000,000 quoted texts", folder / "texts.csv", lambda path: stream(path, None)),
        ("10,000,000 answers, loaded", folder / "log.csv", load_log),
    ]
    for name, path, read in cases:
        started = time.perf_counter()
        read(path)
        print(f"{name:28} {path.stat().st_size / 1e6:6,.0f} MB {time.perf_counter() - started:5.1f} s")
    return None


if __name__ == "__main__":
    main(Path(sys.argv[1]))
