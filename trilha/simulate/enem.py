"""Invented ENEM candidates in INEP's 2018 layout, answering by the 3PL curves and scored by INEP's rule.

    python -m trilha.simulate.enem FOLDER --students 5513733

Rows are built as a matrix of bytes, with zeros for padding that are dropped on writing.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import typer

from models.irt.items import ItemParameters, mark
from models.irt.scales import ENEM_SCALES
from models.irt.scoring import estimate_abilities
from trilha.simulate.enem_items import write_item_file
from warehouse.schema.exams.sheets import AREAS, PLACES
from warehouse.sources.enem.booklets import Paper, Papers
from warehouse.sources.enem.item_file import read_item_file
from warehouse.sources.files.table import open_table

CHUNK = 20_000
MEAN_ABILITY = np.array([-0.1, 0.5, 0.2, 0.2])
ABILITY_SPREAD, AREA_CORRELATION = 0.85, 0.8
ABSENT, ONE_DAY, ELIMINATED, REAPPLIED, BLANK_SHEET = 0.24, 0.05, 0.001, 0.004, 0.002
SECOND_DAY = ("CN", "MT")
# IBGE's code for the town, the town, the state's code, the state, and a weight.
TOWNS = (
    ("3550308;São Paulo;35;SP", 17), ("3106200;Belo Horizonte;31;MG", 11), ("2927408;Salvador;29;BA", 7),
    ("3304557;Rio de Janeiro;33;RJ", 7), ("2304400;Fortaleza;23;CE", 6), ("2611606;Recife;26;PE", 6),
    ("1501402;Belém;15;PA", 5), ("4314902;Porto Alegre;43;RS", 4), ("4106902;Curitiba;41;PR", 4),
    ("2111300;São Luís;21;MA", 4), ("5208707;Goiânia;52;GO", 3), ("1200401;Rio Branco;12;AC", 1),
)  # fmt: skip

Cells = dict[str, np.ndarray]
"""Columns of bytes (students,), by title. A title with semicolons stands for several columns."""


def simulate_enem(
    folder: Path,
    students: int = 20_000,
    year: int = 2018,
    seed: int = 0,
    item_file: Path | None = None,
    other_years: list[int] | None = None,
) -> list[Path]:
    """Write a year's student rows and item file, and an item file alone for each of `other_years`.

    The items are invented, unless `item_file` is one of INEP's. Returns the files in that order.
    """
    folder.mkdir(parents=True, exist_ok=True)
    items = (
        Path(shutil.copyfile(item_file, folder / f"ITENS_PROVA_{year}.csv"))
        if item_file
        else write_item_file(folder, year, seed)
    )
    papers = Papers(read_item_file(open_table(items, items.name))[0])
    areas = [AreaPapers(papers, area, year) for area in AREAS]
    rng, path = np.random.default_rng([seed, year, 1]), folder / f"MICRODADOS_ENEM_{year}.csv"
    # Like INEP's, the ids are in no order.
    ids = rng.permutation(students) + (year % 100) * 10**10 + 7_000_000
    with path.open("wb") as file:
        for start in range(0, students, CHUNK):
            cells = _candidates(rng, ids[start : start + CHUNK], year, areas)
            file.write(b"" if start else ";".join(cells).encode() + b"\n")
            file.write(_lines(cells))
    return [path, items, *(write_item_file(folder, other, seed) for other in other_years or ())]


class AreaPapers:
    """One area's booklets: the regular sitting's four colours, and the first of another sitting."""

    def __init__(self, papers: Papers, area: str, year: int) -> None:
        self.area, self.papers = area, papers
        self.has_fifty_marks = area == "LC" and 2015 <= year <= 2021
        held = {
            paper.code: {row.item_id for row in rows}
            for paper, rows in papers.sound.items()
            if paper.area == area
        }
        first = held[min(held)]
        self.regular = [code for code in held if held[code] == first][:4]
        self.reapplied = next((code for code in held if not held[code] & first), self.regular[0])

    def sheets(
        self, rng: np.random.Generator, theta: np.ndarray, codes: np.ndarray, language: np.ndarray
    ) -> Cells:
        """`codes` is each student's booklet, or 0 for one who did not sit."""
        answers, keys = np.zeros((len(theta), PLACES + 5), np.uint8), np.zeros(len(theta), "S50")
        tenths = np.full(len(theta), -1)
        for code in np.unique(codes[codes > 0]):
            versions = [self.papers.sound.get(Paper(self.area, code, each)) for each in (0, 1, -1)]
            for spoken, rows in enumerate(versions):
                who = np.flatnonzero((codes == code) & ((language == spoken) | (spoken == 2)))
                if not rows or not len(who):
                    continue
                key = "".join(row.key for row in rows)
                a, b, c = np.array(
                    [row.curve if row.curve and not row.is_abandoned else [np.nan] * 3 for row in rows]
                ).T
                marks, tenths[who] = self._answer(
                    rng, theta[who], np.frombuffer(key.encode(), np.uint8), ItemParameters(a, b, c)
                )
                if spoken < 2:
                    firsts = (
                        "".join(row.key for row in each[:5]) if each else "99999" for each in versions[:2]
                    )
                    key = "".join(firsts) + key[5:]
                    if self.has_fifty_marks:
                        marks = np.insert(marks, [5 * (1 - spoken)] * 5, ord("9"), axis=1)
                answers[who, : marks.shape[1]], keys[who] = marks, key
        return {
            "CO_PROVA": _numbers(np.where(codes > 0, codes, -1)),
            "NU_NOTA": _SCORES[tenths],
            "TX_RESPOSTAS": answers.view("S50")[:, 0],
            "TX_GABARITO": keys,
        }

    def _answer(
        self, rng: np.random.Generator, theta: np.ndarray, key: np.ndarray, curves: ItemParameters
    ) -> tuple[np.ndarray, np.ndarray]:
        """Marks (students, 45) as bytes, and the official score in tenths."""
        shape = (len(theta), PLACES)
        a, b, c = (
            np.nan_to_num(each, nan=fill).astype(np.float32)
            for each, fill in ((curves.a, 1), (curves.b, 1), (curves.c, 0.2))
        )
        chance = ItemParameters(a, b, c).probability(theta.astype(np.float32))
        knows = rng.random(shape, np.float32) < chance
        # A wrong mark is one of the four other letters or, twice in 256 times, a blank or a double mark.
        lot = rng.integers(0, 256, shape, np.uint8)
        wrong = (key - ord("A") + 1 + (lot & 3)) % 5 + ord("A")
        marks = np.where(knows, np.where(key == ord("X"), np.uint8(ord("A")), key), wrong)
        marks[~knows & (lot == 0)], marks[~knows & (lot == 1)] = ord("."), ord("*")
        is_blank = rng.random(len(theta)) < BLANK_SHEET
        marks[is_blank] = ord(".")
        score = ENEM_SCALES[self.area].score(estimate_abilities(mark(marks, key), curves).theta)
        return marks, np.where(is_blank, 0, np.rint(10 * score))


def _candidates(rng: np.random.Generator, ids: np.ndarray, year: int, areas: list[AreaPapers]) -> Cells:
    n = len(ids)

    def pick(options: Iterable[object], weights: list[float] | None = None) -> np.ndarray:
        texts = _texts(options)
        return texts[rng.choice(len(texts), n, p=weights and np.divide(weights, sum(weights)))]

    # Means go with income and the kind of school. The items work alike for everyone.
    means = rng.normal(size=n)
    general = 0.45 * means + np.sqrt(1 - 0.45**2) * rng.normal(size=n)
    own = rng.normal(size=(n, len(AREAS)))
    theta = MEAN_ABILITY + ABILITY_SPREAD * (
        np.sqrt(AREA_CORRELATION) * general[:, None] + np.sqrt(1 - AREA_CORRELATION) * own
    )
    income = np.clip(np.exp(1.0 + 0.8 * means).astype(int), 0, 16)
    school = np.where(
        rng.random(n) < 0.6, 0, np.where(means + rng.normal(size=n) > 1.4, 2, 1)
    )  # none, public, private
    language, fate = rng.integers(0, 2, n), rng.random(n)
    is_reapplied = rng.random(n) < REAPPLIED

    presence, sheets = {}, {}
    for at, papers in enumerate(areas):
        missing = ABSENT + ONE_DAY * (papers.area in SECOND_DAY)
        presence[papers.area] = np.where(fate < missing, 0, np.where(fate > 1 - ELIMINATED, 2, 1))
        codes = np.where(is_reapplied, papers.reapplied, rng.choice(papers.regular, n))
        sheets[papers.area] = papers.sheets(rng, theta[:, at], codes * (presence[papers.area] == 1), language)

    def by_area(*names: str) -> Cells:
        return {f"{name}_{area}": sheets[area][name] for name in names for area in AREAS}

    town = pick((name for name, _ in TOWNS), [weight for _, weight in TOWNS])
    essay = np.where(
        presence["LC"][:, None] == 1,
        20 * np.clip(np.rint(5.5 + 1.5 * theta[:, 2:3] + rng.normal(size=(n, 5))), 0, 10),
        -1,
    )
    school_codes = ("", 1, 2) if year <= 2014 else (1, 2, 4 if year == 2018 else 3)
    return {
        "NU_INSCRICAO": (ids[:, None] // 10 ** np.arange(11, -1, -1) % 10 + ord("0"))
        .astype(np.uint8)
        .view("S12")[:, 0],
        "NU_ANO": pick([year]),
        "TP_FAIXA_ETARIA": pick(range(1, 15)),
        "TP_SEXO": pick("FM", [59, 41]),
        "TP_ESTADO_CIVIL": pick(range(3), [90, 8, 2]),
        "TP_COR_RACA": pick(range(6), [2, 36, 13, 46, 2, 1]),
        "TP_NACIONALIDADE": pick([1, 2], [98, 2]),
        "TP_ST_CONCLUSAO": _texts([1, 2, 2])[school],
        "TP_ANO_CONCLUIU": np.where(school, b"0", pick(range(1, 13))),
        "TP_ESCOLA": _texts(school_codes)[school],
        "TP_ENSINO": pick([1, ""]),
        "IN_TREINEIRO": pick([0, 1], [89, 11]),
        "CO_MUNICIPIO_ESC;NO_MUNICIPIO_ESC;CO_UF_ESC;SG_UF_ESC": np.where(school, town, b";;;"),
        "TP_DEPENDENCIA_ADM_ESC;TP_LOCALIZACAO_ESC;TP_SIT_FUNC_ESC": _texts([";;", "2;1;1", "4;1;1"])[school],
        "CO_MUNICIPIO_PROVA;NO_MUNICIPIO_PROVA;CO_UF_PROVA;SG_UF_PROVA": town,
        **{f"TP_PRESENCA_{area}": _numbers(presence[area]) for area in AREAS},
        **by_area("CO_PROVA", "NU_NOTA", "TX_RESPOSTAS"),
        "TP_LINGUA": _numbers(language),
        **by_area("TX_GABARITO"),
        "TP_STATUS_REDACAO": np.where(presence["LC"] == 1, b"1", b""),
        **{f"NU_NOTA_COMP{part + 1}": _numbers(essay[:, part]) for part in range(5)},
        "NU_NOTA_REDACAO": _numbers(np.maximum(essay.sum(axis=1), -1)),
        **{f"Q{number:03}": pick("ABCDE") for number in range(1, 5)},
        "Q005": pick(range(1, 8)),
        "Q006": _texts("ABCDEFGHIJKLMNOPQ")[income],
        **{f"Q{number:03}": pick("ABC") for number in range(7, 28)},
    }


def _texts(values: Iterable[object]) -> np.ndarray:
    return np.array([str(value).encode("latin-1") for value in values])


def _numbers(values: np.ndarray) -> np.ndarray:
    """Small whole numbers as text, with -1 as an empty cell."""
    return _texts([*range(int(values.max()) + 1), ""])[values.astype(int)]


def _lines(cells: Cells) -> bytes:
    fields = [
        field
        for at, column in enumerate(cells.values())
        for field in ((f"c{at}", column.dtype), (f"s{at}", "S1"))
    ]
    rows = np.full((len(cells["NU_ANO"]), np.dtype(fields).itemsize), ord(";"), np.uint8)
    for at, column in enumerate(cells.values()):
        rows.view(fields)[f"c{at}"][:, 0] = column
    rows[:, -1] = ord("\n")
    return rows.tobytes().translate(None, b"\0")


_SCORES = _texts([*(f"{tenths / 10:g}" for tenths in range(12_000)), ""])

if __name__ == "__main__":
    typer.run(simulate_enem)
