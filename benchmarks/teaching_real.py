"""Real ENEM answers: held-out fit, the paper's Figures 5 and 6, relevance, and the size of the sample."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import logsumexp
from teaching_output import COLOURS, save, table

from models.boltzmann.fitted import FittedMachine, HeldOut, describe_machine, predict_held_out
from models.boltzmann.fitting import choose_traits
from models.boltzmann.neighbours import nearest_point
from models.irt.baseline import item_means
from models.irt.calibration import calibrate
from models.irt.items import ItemParameters
from models.recommender.ranking import TOLERANCE, Policy
from models.recommender.recommender import ItemBank, Recommender
from tasks.exams.teaching.responses import draw_sample
from tasks.exams.teaching.settings import TeachingSettings
from warehouse.responses.assessment import MANIFEST, Assessment

DEFAULTS = TeachingSettings()
TARGETS, HIDDEN_SHARE, PRACTICE_ROWS = (0.2, 0.4, 0.6, 0.8), 0.3, 7
METHODS = ("Trilha", "The machine's own probability", "One list for everyone")


@dataclass(frozen=True)
class Year:
    name: str
    areas: tuple[str, ...]
    area: np.ndarray
    skill: np.ndarray
    language: np.ndarray
    correct: np.ndarray
    is_held_out: np.ndarray

    @classmethod
    def of(cls, assessment: Assessment, size: int = DEFAULTS.sample_size) -> "Year":
        correct, items, is_held_out = draw_sample(assessment, size, ())
        area, skills = assessment.items.area[items], assessment.items.skill[items]
        names = [f"{area[at]} {skill or -at}" for at, skill in enumerate(skills)]
        skill = np.unique(names, return_inverse=True)[1]
        language = assessment.items.language[items]
        return cls(assessment.assessment_id, assessment.areas, area, skill, language, correct, is_held_out)

    def fit(self, training: np.ndarray) -> FittedMachine:
        machine = choose_traits(training, DEFAULTS.most_traits)[0].machine
        return describe_machine(machine, training, self.area, self.areas, DEFAULTS.neighbours)


def studies(folder: Path, pictures: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        assessments = _assessments(folder, Path(scratch))
        years = [Year.of(assessment) for assessment in assessments]
        largest = max(assessments, key=lambda assessment: assessment.students)
        whole = Year.of(largest, 100_000)
    machines = {year.name: year.fit(year.correct[~year.is_held_out]) for year in years}
    header = [
        "Year",
        "Fitted",
        "Traits",
        "Item mean",
        "3PL by area",
        "3PL, all items",
        "Neighbours",
        "Machine",
    ]
    table("Held-out log-loss", header, (_held_out(year, machines[year.name]) for year in years), 4)
    header = ["Year", "Removing the 5 costliest misses", "Removing 5 random misses", "Students moved more"]
    table("Rise of the overall trait", header, (_removal(year, machines[year.name]) for year in years))
    figure_5(whole, machines[whole.name], pictures)
    _sample_sizes(whole)
    hidden_answers(years, whole.name, pictures)


def _assessments(folder: Path, scratch: Path) -> list[Assessment]:
    if not (folder / "store").exists():
        shutil.copytree(folder, scratch / "inbox" / "enem")
        folder, trilha = scratch, Path(sys.executable).with_name("trilha")
        subprocess.run([trilha, "run", "--workspace", folder], check=True, stdout=sys.stderr)
    found = (Assessment(file.parent) for file in sorted(folder.glob(f"store/datasets/enem-*/*/{MANIFEST}")))
    return list({each.assessment_id: each for each in found if each.students}.values())


def _held_out(year: Year, fitted: FittedMachine) -> list[object]:
    training, held_out = year.correct[~year.is_held_out], year.correct[year.is_held_out]
    predicted = predict_held_out(fitted, held_out, year.area, training)
    by_area = [
        _by_3pl(training[:, year.area == a], held_out[:, year.area == a]) for a in np.unique(year.area)
    ]
    by_3pl = {"by area": np.hstack(by_area), "all": _by_3pl(training, held_out)}
    chances = predicted.chances | {name: chance[held_out >= 0] for name, chance in by_3pl.items()}
    judged = HeldOut(predicted.student, predicted.right, chances)
    losses = [judged.log_loss(name)[0] for name in ("item_mean", "by area", "all", "neighbours", "machine")]
    return [year.name, f"{len(training):,}", ", ".join(fitted.axes.names), *losses]


def _by_3pl(training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Each held-out answer's chance, given the student's others, under a 3PL calibrated on `training`."""
    theta = np.linspace(-6, 6, 121)
    right, wrong = calibrate(training[(training >= 0).any(axis=1)]).params.log_probabilities(theta)
    joint = (held_out == 1) @ right.T + (held_out == 0) @ wrong.T - theta**2 / 2
    weights = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    return np.where(held_out == 1, 1 / (weights @ np.exp(-right)), 1 - 1 / (weights @ np.exp(-wrong)))


def _removal(year: Year, fitted: FittedMachine) -> list[object]:
    """A removed answer is summed out, as if its item had not been presented."""
    correct = year.correct[year.is_held_out]
    correct = correct[(correct == 0).sum(axis=1) >= 10]
    before, rises = fitted.machine.infer(correct) @ fitted.axes.overall, []
    for order in (fitted.relevance.of_a_miss, np.random.default_rng(0).random(correct.shape)):
        removed = correct.copy()
        np.put_along_axis(removed, np.where(correct == 0, order, np.inf).argsort(axis=1)[:, :5], -1, axis=1)
        rises.append(fitted.machine.infer(removed) @ fitted.axes.overall - before)
    return [year.name, float(rises[0].mean()), float(rises[1].mean()), f"{np.mean(rises[0] > rises[1]):.1%}"]


def _sample_sizes(year: Year) -> None:
    training, held_out, rows, overall = (
        year.correct[~year.is_held_out],
        year.correct[year.is_held_out],
        [],
        [],
    )
    for size in sorted({min(size, len(training)) for size in (3000, DEFAULTS.sample_size * 4 // 5, 10**6)}):
        fitted = year.fit(training[:size])
        predicted = predict_held_out(fitted, held_out, year.area, training)
        overall.append(fitted.machine.infer(held_out) @ fitted.axes.overall)
        rows.append([f"{size:,}", fitted.machine.traits, predicted.log_loss("machine")[0]])
    rows = [
        [*row, float(np.corrcoef(each, overall[-1])[0, 1])] for row, each in zip(rows, overall, strict=True)
    ]
    table(
        f"Sample size, {year.name}",
        ["Fitted", "Traits", "Log-loss", "r of overall with the largest"],
        rows,
        4,
    )


def figure_5(year: Year, fitted: FittedMachine, pictures: Path) -> None:
    axes, position = fitted.axes, fitted.machine.infer(year.correct)
    figure = Figure((11, 3.3), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    edges = np.linspace(-3, 4.5, 60)
    for name, values, colour in zip(axes.names, axes.named @ position.T, COLOURS, strict=False):
        left.hist(values, edges, density=True, histtype="step", color=colour, label=name)
    left.legend(frameon=False)
    left.set(title="(a) Each trait", xlabel="Standard deviations", ylabel="Density")
    middle.imshow(axes.correlations, cmap="BrBG", vmin=-1.6, vmax=1.6)
    for (row, column), value in np.ndenumerate(axes.correlations.round(2) + 0.0):
        middle.text(column, row, f"{value:.2f}", ha="center", va="center")
    ticks = range(len(axes.names))
    middle.set(
        title="(b) Correlations", xticks=ticks, yticks=ticks, xticklabels=axes.names, yticklabels=axes.names
    )
    right.hist(position @ axes.overall, edges, density=True, color=COLOURS[0])
    right.set(title="(c) The overall trait", xlabel="Standard deviations")
    save(figure, pictures / "teaching-figure-5.png")


def hidden_answers(years: list[Year], pictured: str, pictures: Path) -> None:
    """Hide some answers from everything, recommend among them, then look at how the students really did."""
    rows, compared, figure = [], [], Figure((11, 3.3), layout="constrained")
    panels = dict(zip(METHODS, figure.subplots(1, 3, sharey=True), strict=True))
    for year in years:
        truth = year.correct
        is_hidden = (truth >= 0) & (np.random.default_rng(0).random(truth.shape) < HIDDEN_SHARE)
        shown = np.where(is_hidden, -1, truth).astype(np.int8)
        fitted = year.fit(shown[~year.is_held_out])
        for target in TARGETS:
            lists, quarter, can_reach = _lists(year, fitted, shown, is_hidden, target)
            for method, (student, item, expected) in lists.items():
                right = truth[student, item]
                errors = [(right - expected)[quarter[student] == each].mean() for each in range(4)]
                reached = right[can_reach[student]]
                result = [float(expected.mean()), float(right.mean()), float(np.abs(errors).max())]
                result += [float(reached.mean()) if len(reached) else "none"]
                if method == METHODS[0]:
                    rows.append([year.name, str(target), *result, f"{1 - can_reach.mean():.0%}"])
                if year.name == pictured:
                    compared.append([str(target), method, *result])
                    asked = np.bincount(student, minlength=len(truth))
                    shares = np.bincount(student, right, len(truth))[can_reach] / asked[can_reach].clip(1)
                    panels[method].boxplot(
                        shares, positions=[target], widths=0.1, showmeans=True, showfliers=False
                    )
                    panels[method].axhline(target, color="#999999", linestyle="--", linewidth=0.8)
    for method, panel in panels.items():
        panel.set(title=method, xlabel="Target success", xlim=(0.05, 0.95))
    panels[METHODS[0]].set_ylabel("A student's observed success")
    save(figure, pictures / "teaching-figure-6.png")
    header = ["Expected", "Observed", "Worst quarter's error", "Observed where in reach"]
    table("Hidden answers", ["Year", "Target", *header, "Out of reach"], rows)
    table(f"Against other lists, {pictured}", ["Target", "List", *header], compared)


def _lists(
    year: Year, fitted: FittedMachine, shown: np.ndarray, is_hidden: np.ndarray, target: float
) -> tuple[dict[str, tuple[np.ndarray, ...]], np.ndarray, np.ndarray]:
    """Each method's (student, item, expected success), students' quarters, and who can reach the target."""
    items = len(year.area)
    every = np.ones(items, bool)
    bank = ItemBank(year.area, year.skill, year.language, ItemParameters.unknown(items), every, every)
    result = Recommender(fitted, bank, Policy(target, DEFAULTS.delta)).recommend(shown, np.arange(items))
    student, row = np.nonzero((result.lists.item >= 0) & (result.lists.item != result.lists.because))
    lists = {
        METHODS[0]: (student, result.lists.item[student, row], result.lists.expected_success[student, row])
    }

    def nearest(chance: np.ndarray) -> tuple[np.ndarray, ...]:
        item = np.where(is_hidden, np.abs(chance - target), np.inf).argsort(axis=1)[:, :PRACTICE_ROWS].ravel()
        student = np.arange(len(shown)).repeat(PRACTICE_ROWS)
        return student, item, np.broadcast_to(chance, shown.shape)[student, item]

    position = fitted.machine.infer(shown)
    lists[METHODS[1]] = nearest(fitted.machine.probability(position))
    lists[METHODS[2]] = nearest(item_means(shown, prior=0.5))
    # The target is in reach when the seven best candidates, skills aside, average near enough to it.
    best = nearest(
        fitted.rates[nearest_point(position @ fitted.axes.abilities[year.area].T), np.arange(items)]
    )[2]
    can_reach = np.abs(best.reshape(-1, PRACTICE_ROWS).mean(axis=1) - target) <= TOLERANCE
    quarter = np.searchsorted(np.quantile(result.overall, [0.25, 0.5, 0.75]), result.overall)
    known = {name: tuple(each[is_hidden[rows[0], rows[1]]] for each in rows) for name, rows in lists.items()}
    return known, quarter, can_reach
