"""Calibration beside theta-irt and PyPI's mirt, on answers simulated from a real ENEM booklet's curves.

    python -m venv peers && peers/bin/pip install theta-irt==0.1.1 mirt==1.2.0
    .venv/bin/python benchmarks/calibration.py ITENS_PROVA_2018.csv --peers peers/bin/python

Times leave out imports and loading, and ours includes standard errors. Every fit is judged by one
log-likelihood, on 201 points in float64, less that of the generating curves. The peers' settings are in
calibration_fit.py.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from models.irt.items import ItemParameters
from models.irt.likelihood import expected_counts
from models.irt.posterior import ResponseMatrix
from models.irt.scales import AbilityGrid

FIT = Path(__file__).with_name("calibration_fit.py")


def booklet_curves(item_file: Path, booklet: str) -> ItemParameters:
    with item_file.open(encoding="latin-1") as lines:
        rows = [row for row in csv.DictReader(lines, delimiter=";") if row["CO_PROVA"] == booklet]
    return ItemParameters.from_rows(
        [[row[f"NU_PARAM_{name}"] for name in "ABC"] for row in rows if row["NU_PARAM_A"]]
    )


def log_likelihood(correct: np.ndarray, params: ItemParameters) -> float:
    return expected_counts(
        ResponseMatrix(correct, torch.float64), params, AbilityGrid.normal(201, 7.0)
    ).log_likelihood


def compare(
    truth: ItemParameters, model: str, students: int, pythons: dict[str, str], timeout: float
) -> None:
    rng = np.random.default_rng(0)
    abilities = np.array_split(rng.normal(size=students), students // 50_000 + 1)
    correct = np.concatenate([truth.simulate(theta, rng) for theta in abilities])
    generating = log_likelihood(correct, truth)
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, correct)
        for tool, python in pythons.items():
            try:
                command = [python, str(FIT), tool, model, file.name]
                done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=timeout)
            except subprocess.TimeoutExpired:
                figures = f"stopped at {timeout:g} | | |"
            else:
                fit = json.loads(done.stdout.splitlines()[-1])
                gain = log_likelihood(correct, ItemParameters.from_rows(fit["curves"])) - generating
                figures = f"{fit['seconds']:.2f} | {gain:+.1f} | {fit['peak_mb']:,.0f} | {fit['converged']}"
            print(f"| {model} | {students:,} | {tool} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("item_file", type=Path)
    parser.add_argument("--booklet", default="459", help="CO_PROVA; 459 is 2018's blue MT booklet")
    parser.add_argument("--peers", help="the Python that has the peers; without it, only ours is timed")
    parser.add_argument("--students", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--timeout", type=float, default=480, help="seconds for one fit")
    parser.add_argument("--models", nargs="+", choices=("3PL", "2PL"), default=["3PL", "2PL"])
    options = parser.parse_args()
    pythons = {"trilha": sys.executable} | dict.fromkeys(
        ("theta-irt", "mirt") if options.peers else (), options.peers
    )
    params = booklet_curves(options.item_file, options.booklet)
    print(
        "| Model | Students | Tool | Seconds | Log-likelihood over the truth | Peak MB | Says it converged |"
    )
    print("|---|---|---|---|---|---|---|")
    truths = {"3PL": params, "2PL": ItemParameters(params.a, params.b, 0 * params.c)}
    for model in options.models:
        for students in options.students:
            compare(truths[model], model, students, pythons, options.timeout)


if __name__ == "__main__":
    main()
