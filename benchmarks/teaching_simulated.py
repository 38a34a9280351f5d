"""The paper's Examples 1 and 2: how well the machine recovers a 2PL that generated the answers."""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from teaching_output import COLOURS, save, table

from models.boltzmann.fitting import choose_traits, fit_machine

REPLICATIONS = 10
EXAMPLE_2_STUDENTS, EXAMPLE_2_ITEMS, EXAMPLE_2_REPLICATIONS = 5000, 60, 5


def answers(traits: np.ndarray, slopes: np.ndarray, a: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's 2PL, whose logit is Wy - a."""
    chance = expit(traits @ slopes.T - a)
    return (rng.random(chance.shape) < chance).astype(np.int8)


def rmse(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((found - true) ** 2)))


def correlation(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.corrcoef(found.ravel(), true.ravel())[0, 1])


def example_1() -> None:
    rows = []
    for students, items in product((500, 2000, 5000), (50, 100, 250)):
        results = []
        for replication in range(REPLICATIONS):
            rng = np.random.default_rng([1, students, items, replication])
            slopes, a = rng.uniform(0.4, 1.8, (items, 1)), rng.uniform(-2.4, 2.4, items)
            traits = rng.standard_normal((students, 1))
            correct = answers(traits, slopes, a, rng)
            machine = fit_machine(correct).machine
            pairs = (machine.slopes, slopes), (-machine.intercepts, a), (machine.infer(correct), traits)
            results.append([measure(*pair) for measure in (rmse, correlation) for pair in pairs])
        rows.append([f"{students:,}", items, *np.mean(results, axis=0)])
    measures = [f"{measure} {name}" for measure in ("RMSE", "r") for name in ("W", "a", "trait")]
    table("Example 1", ["Students", "Items", *measures], rows)


def dataset_1(_rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Easy items lean on the first trait and hard ones on the second."""
    first = np.linspace(1.8, 0.4, EXAMPLE_2_ITEMS)
    return np.column_stack([first, first[::-1]]), np.linspace(-2.4, 2.4, EXAMPLE_2_ITEMS)


def dataset_2(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Three clusters: each item has a slope of 0.8 to 1.8 on one trait, and of 0 to 0.3 on the others."""
    slopes = rng.uniform(0, 0.3, (EXAMPLE_2_ITEMS, 3))
    slopes[np.arange(len(slopes)), np.arange(len(slopes)) % 3] = rng.uniform(0.8, 1.8, len(slopes))
    return slopes, rng.uniform(-2.4, 2.4, len(slopes))


def example_2(pictures: Path) -> None:
    rows, figure = [], Figure((9, 3.2), layout="constrained")
    for number, (design, axes) in enumerate(
        zip((dataset_1, dataset_2), figure.subplots(1, 2, sharey=True), strict=True), 1
    ):
        for rho, colour in zip((0.2, 0.6, 0.8), COLOURS, strict=False):
            choices, results = [], []
            for replication in range(EXAMPLE_2_REPLICATIONS):
                rng = np.random.default_rng([2, number, round(10 * rho), replication])
                slopes, a = design(rng)
                true = slopes.shape[1]
                covariance = np.where(np.eye(true), 1, rho)
                traits = rng.multivariate_normal(np.zeros(true), covariance, EXAMPLE_2_STUDENTS)
                correct = answers(traits, slopes, a, rng)
                chosen, fits = choose_traits(correct, 6)
                while len(fits) <= true:
                    fits.append(fit_machine(correct, fits[-1].machine))
                choices.append(chosen.machine.traits)
                results.append(
                    [_recovery(fit.machine, correct, slopes, a, traits) for fit in fits[: true + 1]]
                )
            by_traits = np.mean(results, axis=0)
            picked = ", ".join(map(str, choices))
            rows.append([number, true, str(rho), picked, *by_traits[true - 1], by_traits[0, 0]])
            axes.plot(np.arange(1, true + 2), by_traits[:, 0], "o-", color=colour, label=f"ρ = {rho}")
        axes.set(title=f"Dataset {number}: {true} traits", xlabel="Traits fitted", xticks=range(1, true + 2))
    figure.axes[0].set_ylabel("Correlation of slopes with the truth")
    figure.axes[1].legend(frameon=False)
    save(figure, pictures / "teaching-example-2.png")
    header = [
        "Dataset",
        "True traits",
        "ρ",
        "BIC's choices",
        "r W",
        "r a",
        "r traits",
        "r W, one trait fitted",
    ]
    table("Example 2", header, rows)


def _recovery(machine, correct, slopes, a, traits) -> list[float]:  # noqa: ANN001
    """Correlations with the truth, after the linear map that best aligns the frames."""
    found = machine.infer(correct)
    aligned = [
        each @ np.linalg.lstsq(each, true)[0] for each, true in ((machine.slopes, slopes), (found, traits))
    ]
    return [
        correlation(aligned[0], slopes),
        correlation(-machine.intercepts, a),
        correlation(aligned[1], traits),
    ]
