"""Everything that is learnt from an assessment's students, and how well it predicts those held out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from models.boltzmann.machine import BoltzmannMachine
from models.boltzmann.neighbours import nearest_point, neighbour_rates
from models.boltzmann.relevance import Relevance
from models.boltzmann.traits import Axes, name_traits
from models.estimates import Estimate, mean_estimate
from models.irt.baseline import item_means

MIN_CHANCE = 1e-4


@dataclass(frozen=True)
class FittedMachine:
    """It describes items and the population, and no one student."""

    machine: BoltzmannMachine
    axes: Axes
    relevance: Relevance
    rates: np.ndarray  # (points, items): neighbours' success, by ability in the item's area
    respondents: np.ndarray  # (items,)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the traits' names."""
        arrays = {"rates": self.rates, "respondents": self.respondents}
        for part in (self.machine, self.axes, self.relevance):
            arrays |= {each.name: getattr(part, each.name) for each in fields(part) if each.name != "names"}
        return {name: np.ascontiguousarray(values) for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], names: Sequence[str]) -> "FittedMachine":
        return cls(
            BoltzmannMachine(**{each.name: arrays[each.name] for each in fields(BoltzmannMachine)}),
            Axes(tuple(names), arrays["named"], arrays["areas"], arrays["overall"]),
            Relevance(arrays["weights"], arrays["mean_response"]),
            arrays["rates"],
            arrays["respondents"],
        )


@dataclass(frozen=True)
class HeldOut:
    """Answers of students outside the fit, each predicted from their others. Arrays are (answers,)."""

    student: np.ndarray
    right: np.ndarray
    chances: dict[str, np.ndarray]

    def log_loss(self, predictor: str) -> Estimate:
        chance = self.chances[predictor].clip(MIN_CHANCE, 1 - MIN_CHANCE)
        return mean_estimate(-np.log(np.where(self.right, chance, 1 - chance)), self.student)

    def log_losses(self) -> dict[str, Estimate]:
        """Of every predictor, under the names of marts.teaching_models."""
        return {f"{name}_log_loss".removeprefix("machine_"): self.log_loss(name) for name in self.chances}


def describe_machine(
    machine: BoltzmannMachine, correct: np.ndarray, area: np.ndarray, area_names: Sequence[str], k: int
) -> FittedMachine:
    """`correct` (students, items) are the neighbours, and `area` is (items,)."""
    respondents = (correct >= 0).sum(axis=0)
    axes = name_traits(machine.slopes, area, area_names)
    directions = axes.abilities[area]
    _, ability = machine.leave_one_out(correct, directions)
    rates = neighbour_rates(
        correct, ability, machine.intercepts, (machine.slopes * directions).sum(axis=1), k
    )
    relevance = Relevance.of(machine, axes.overall, respondents / len(correct))
    return FittedMachine(machine, axes, relevance, rates, respondents)


def predict_held_out(
    fitted: FittedMachine, correct: np.ndarray, area: np.ndarray, training: np.ndarray
) -> HeldOut:
    """By the machine, by neighbours, and by the items' means among the `training` students."""
    chance, ability = fitted.machine.leave_one_out(correct, fitted.axes.abilities[area])
    student, item = np.nonzero(correct >= 0)
    chances = {
        "machine": chance[student, item],
        "neighbours": fitted.rates[nearest_point(ability[student, item]), item],
        "item_mean": item_means(training, prior=0.5)[item],
    }
    return HeldOut(student, correct[student, item] == 1, chances)
