"""A simulated school: its own test, a mock exam from a past paper, and later practice."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from models.irt.items import ItemParameters

OPTIONS = np.array(list("ABCDE"))
SKILLS = ("fractions", "equations", "geometry", "graphs")


def pupil_ids(students: int) -> list[str]:
    return [f"{number:03}" for number in range(1, students + 1)]


def write_class_test(
    folder: Path,
    students: int = 90,
    items: int = 24,
    seed: int = 0,
    roster: str = "school",
    taken_on: str = "2025-03-14",
    growth: float = 0.0,
) -> np.ndarray:
    """A maths test as chosen options with a key. Returns the pupils' true abilities, (students,).

    Each class of 30 is spared a different sixth of the items, so there is something left to practise.
    The same seed gives the same pupils and items, and `growth` is added to every ability.
    """
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=students) + growth
    a, b = rng.lognormal(0.25, 0.25, items), rng.normal(-0.1, 0.9, items)
    key, sex = rng.integers(len(OPTIONS), size=items), rng.choice(["F", "M"], students)

    rng = np.random.default_rng([seed, *taken_on.encode()])
    is_right = ItemParameters(a, b, np.zeros(items)).simulate(theta, rng)
    slip = rng.integers(1, len(OPTIONS), size=is_right.shape)
    chosen = OPTIONS[np.where(is_right, key, (key + slip) % len(OPTIONS))]
    group = np.arange(students) // 30
    chosen[np.arange(items) % 6 == group[:, None] % 6] = ""

    names = [f"Q{number}" for number in range(1, items + 1)]
    _write(
        folder / "responses.csv",
        ["student_id", "class", "sex", *names],
        ([pupil, f"9-{group[at] + 1}", sex[at], *chosen[at]] for at, pupil in enumerate(pupil_ids(students))),
    )
    _write(
        folder / "items.csv",
        ["item_id", "answer_key", "area", "skill"],
        ([name, OPTIONS[key[at]], "maths", SKILLS[at % len(SKILLS)]] for at, name in enumerate(names)),
    )
    (folder / "assessment.toml").write_text(f'roster = "{roster}"\ntaken_on = {taken_on}\n')
    return theta


def write_mock_exam(
    folder: Path,
    item_file: Path,
    year: int,
    area: str = "MT",
    students: int = 30,
    seed: int = 0,
    roster: str = "school",
    taken_on: str = "2025-05-16",
) -> np.ndarray:
    """A class's answer strings to one area's first booklet in an item file. Returns the true abilities."""
    with item_file.open(encoding="latin-1", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter=";") if row["SG_AREA"] == area]
    code = min(int(row["CO_PROVA"]) for row in rows)
    rows = [row for row in rows if int(row["CO_PROVA"]) == code and row.get("TP_LINGUA") != "1"]
    rows.sort(key=lambda row: int(row["CO_POSICAO"]))
    a, b, c = (np.array([float(row[f"NU_PARAM_{name}"] or 0) for row in rows]) for name in "ABC")
    key = np.array([max("ABCDE".find(row["TX_GABARITO"]), 0) for row in rows])

    rng = np.random.default_rng(seed)
    theta = rng.normal(size=students) + 0.8
    is_right = ItemParameters(a, b, c).simulate(theta, rng)
    slip = rng.integers(1, len(OPTIONS), size=is_right.shape)
    chosen = OPTIONS[np.where(is_right, key, (key + slip) % len(OPTIONS))]
    _write(
        folder / "responses.csv",
        ["student_id", f"answers_{area.lower()}"],
        zip(pupil_ids(students), map("".join, chosen), strict=True),
    )
    (folder / "assessment.toml").write_text(
        f'roster = "{roster}"\ntaken_on = {taken_on}\n'
        f'enem_year = {year}\nbooklet = {code}\nlanguage = "English"\n'
    )
    return theta


def write_practice(path: Path, assessment_id: str, students: int = 10, seed: int = 0) -> None:
    """The first pupils of `write_class_test` try two of the items that their class was spared."""
    rng = np.random.default_rng(seed)
    _write(
        path,
        ["assessment_id", "student_id", "item_assessment_id", "item_id", "correct"],
        (
            [assessment_id, pupil, assessment_id, f"Q{at // 30 % 6 + number}", rng.integers(2)]
            for at, pupil in enumerate(pupil_ids(students))
            for number in (1, 7)
        ),
    )


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
