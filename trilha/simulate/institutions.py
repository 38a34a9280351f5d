"""A simulated study in the shape of Wu et al. (2022): 19 inputs, 7 outputs and their judgement matrix."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

# Each independent resource and its typical size, then the inputs that all but repeat it.
RESOURCES = {
    "science_fund_grants": (40, ["project_funding"]),
    "key_laboratories": (25, ["research_equipment"]),
    "research_total": (900, ["equipment_funding"]),
    "training_floor_area": (5000, ["total_floor_area"]),
    "training_funds": (700, ["training_equipment"]),
    "staff_floor_area": (2000, ["research_floor_area"]),
    "staff_funds": (1200, ["staff_equipment"]),
    "researcher_funds": (600, ["teaching_hours"]),
    "doctoral_teachers": (90, ["teachers", "full_time_teachers"]),
}
INPUTS = [name for resource, (_, copies) in RESOURCES.items() for name in (resource, *copies)]
# On all 19 inputs, DEA would find nearly every programme efficient.
COSTS = ("doctoral_teachers", "training_funds", "research_total")
# The typical size of each count; None for a percentage.
OUTPUTS = {
    "books": 30,
    "employment_rate": None,
    "graduation_rate": None,
    "students": 400,
    "articles": 250,
    "awards": 20,
    "outstanding_alumni": 25,
}
# The upper triangle of the paper's Table 2.
JUDGEMENTS = ["1/2 8 3 6 3 1/2", "7 8 5 4 1", "3 1/3 1/5 1/8", "1/5 1/7 1/8", "1/2 1/6", "1/5", ""]


def simulate_indicators(institutions: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Outputs follow the nine resources, and a quality of management that no input shows."""
    random = np.random.default_rng(seed)
    resources = random.normal(size=(len(RESOURCES), institutions))
    columns = {}
    for (name, (size, copies)), resource in zip(RESOURCES.items(), resources, strict=True):
        columns[name] = np.ceil(size * np.exp(0.5 * resource))
        for copy in copies:
            noisy = resource + random.normal(0, 0.12, institutions)
            columns[copy] = np.ceil(size * random.uniform(1.5, 4) * np.exp(0.5 * noisy))
    management = random.normal(0, 0.15, institutions)
    for name, typical in OUTPUTS.items():
        effects = random.uniform(0.3, 1, len(RESOURCES))
        level = (
            effects @ resources / np.linalg.norm(effects) + management + random.normal(0, 0.25, institutions)
        )
        count = typical and np.round(typical * np.exp(0.6 * level))
        columns[name] = count if typical else np.round(100 / (1 + np.exp(-1.5 - 0.6 * level)), 1)
    return columns


def simulate_size_and_merit(institutions: int, seed: int = 0, power: float = 1) -> dict[str, np.ndarray]:
    """Three counts that are `staff` to a power, times a `merit` that has nothing to do with size."""
    random = np.random.default_rng(seed)
    staff, merit = np.ceil(random.lognormal(6, 0.8, institutions)), random.lognormal(0, 0.3, institutions)
    expected = 400 * (staff / 400) ** power * merit
    return {"staff": staff, "merit": merit} | {
        name: random.poisson(per_head * expected * random.lognormal(0, 0.1, institutions)).astype(float)
        for name, per_head in (("papers", 3), ("theses", 0.4), ("graduates", 2))
    }


def write_study(folder: Path, institutions: int = 300, seed: int = 0, costs: Sequence[str] = COSTS) -> None:
    """Fill a folder of inbox/institutions/. `costs` are the inputs that efficiency is measured on."""
    folder.mkdir(parents=True, exist_ok=True)
    columns = simulate_indicators(institutions, seed)
    rows = [
        [f"simulated-{number:05}", *(f"{value:g}" for value in values)]
        for number, values in enumerate(zip(*columns.values(), strict=True), 1)
    ]
    _write_csv(folder / "indicators.csv", [["programme", *columns], *rows])
    triangle = [[name, *[""] * at, "1", *JUDGEMENTS[at].split()] for at, name in enumerate(OUTPUTS)]
    _write_csv(folder / "judgements.csv", [["indicator", *OUTPUTS], *triangle])
    (folder / "study.toml").write_text(
        "# Simulated programmes, with the judgements of Wu, Li, Chen and Wang (2022).\n"
        f'id = "programme"\ninputs = {json.dumps(INPUTS)}\noutputs = {json.dumps(list(OUTPUTS))}\n'
        f"efficiency_inputs = {json.dumps(list(costs))}\n"
    )


def _write_csv(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
