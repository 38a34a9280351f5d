"""From answers to traits and a list: the machine, the neighbours and the item bank put together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.boltzmann.fitted import FittedMachine
from models.boltzmann.neighbours import ABILITIES, nearest_point
from models.irt.items import ItemParameters
from models.irt.scales import ENEM_GRID, AbilityGrid
from models.irt.scoring import estimate_abilities
from models.recommender.ranking import Candidates, Policy, RankedLists, Ranker

# With fewer respondents than this, an item's trusted curve says more than they do.
FEW_RESPONDENTS = 100
PRACTICE_BATCH = 4096


@dataclass(frozen=True)
class ItemBank:
    """The assessment's own items, in the machine's order, and then the bank's. Arrays are (items,)."""

    area: np.ndarray
    skill: np.ndarray  # codes from 0, never shared between areas
    language: np.ndarray  # -1 for an item common to all
    params: ItemParameters  # only those that are trusted
    is_candidate: np.ndarray  # may be set as practice
    is_reviewable: np.ndarray


@dataclass(frozen=True)
class Recommendations:
    overall: np.ndarray  # (students,)
    traits: np.ndarray  # (students, traits), as `Axes.names`
    theta: np.ndarray  # (students, areas) on the 3PL scale, later answers included. NaN where not sat
    lists: RankedLists


def on_curves(fitted: FittedMachine, params: ItemParameters) -> np.ndarray:
    """(bank items,): whether expected success comes from the 3PL curve, not from neighbours."""
    respondents = np.pad(fitted.respondents, (0, len(params) - len(fitted.respondents)))
    return params.known & (respondents < FEW_RESPONDENTS)


class Recommender:
    def __init__(self, fitted: FittedMachine, bank: ItemBank, policy: Policy) -> None:
        self.fitted, self.bank = fitted, bank
        self.own, self.areas = len(fitted.respondents), len(fitted.axes.areas)
        self.ranker = Ranker(self._candidates(policy.target), self.areas, policy)

    def recommend(
        self,
        correct: np.ndarray,
        items: np.ndarray,
        later: np.ndarray | None = None,
        theta: np.ndarray | None = None,
    ) -> Recommendations:
        """`correct` is (students, len(items)), over the assessment's own items.

        `later` (answers, 3) holds student, bank item and 0 or 1, once for a student and item. An
        answer to an own item replaces the exam's. `theta` (students, areas) is the exam's, if it is known.
        """
        bank, axes = self.bank, self.fitted.axes
        later = np.empty((0, 3), np.int64) if later is None else later[np.argsort(later[:, 0], kind="stable")]
        exam = self.theta(correct, items) if theta is None else theta
        theta, before = exam.copy(), (correct, items)
        if len(own := later[later[:, 1] < self.own]):
            correct, items = _with_answers(correct, items, own)
        by_area = (correct[:, _run(bank.area[items] == area)] for area in range(self.areas))
        sat = np.column_stack([answers.max(axis=1, initial=-1) >= 0 for answers in by_area])
        practised = np.unique(later[:, 0])
        for start in range(0, len(practised), PRACTICE_BATCH):
            rows = practised[start : start + PRACTICE_BATCH]
            answers = later[np.isin(later[:, 0], rows)]
            answers[:, 0] = np.searchsorted(rows, answers[:, 0])
            sheets = before[0][rows], before[1]
            # The exam's θ may be an official one, so it is moved by what the later answers add.
            now = self.theta(*_with_answers(*sheets, answers))
            theta[rows] = np.where(np.isnan(exam[rows]), now, exam[rows] + now - self.theta(*sheets))

        position = self.fitted.machine.infer(correct, items)
        # In float64, so that no row's result depends on its place in the block.
        along = (position @ np.vstack([axes.abilities, axes.overall, axes.named]).T).astype(np.float32)
        abilities = np.stack([along[:, : self.areas], theta], axis=2)
        abilities[:, :, 1] = np.where(np.isnan(theta), abilities[:, :, 0], theta)
        abilities[~sat] = theta[~sat] = np.nan
        foreign = np.flatnonzero(bank.language[items] >= 0)
        language = np.where(correct[:, foreign] >= 0, bank.language[items[foreign]], -1).max(
            axis=1, initial=-1
        )
        lists = self.ranker.rank(correct, items, nearest_point(abilities), language, later[:, :2])
        return Recommendations(along[:, self.areas], along[:, self.areas + 1 :], theta, lists)

    def theta(self, correct: np.ndarray, items: np.ndarray, grids: Sequence[AbilityGrid] = ()) -> np.ndarray:
        """(students, areas), on each area's grid, or else INEP's. NaN where no answer has a curve."""
        theta = np.full((len(correct), self.areas), np.nan, np.float32)
        for area, grid in enumerate(grids or [ENEM_GRID] * self.areas):
            columns = np.flatnonzero((self.bank.area[items] == area) & self.bank.params.known[items])
            if len(rows := np.flatnonzero((correct[:, columns] >= 0).any(axis=1))):
                params = self.bank.params[items[columns]]
                theta[rows, area] = estimate_abilities(correct[np.ix_(rows, columns)], params, grid).theta
        return theta

    def _candidates(self, target: float) -> Candidates:
        fitted, bank, params, own = self.fitted, self.bank, self.bank.params, self.own
        padding = (0, len(params) - own)
        by_curve = on_curves(fitted, params)
        slopes = (fitted.machine.slopes * fitted.axes.abilities[bank.area[:own]]).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            difficulty = np.where(
                by_curve,
                params.b + np.log((target - params.c) / (1 - target)) / params.a,
                np.pad((np.log(target / (1 - target)) - fitted.machine.intercepts) / slopes, padding),
            )
        # An item that abler students miss more often probably has a wrong key, and teaches nothing.
        is_sound = np.where(by_curve, params.a > 0, np.pad((slopes > 0) & (fitted.respondents > 0), padding))
        success = np.where(by_curve, self._curve_rates(), np.pad(fitted.rates, ((0, 0), padding)))
        return Candidates(
            area=bank.area,
            skill=bank.skill,
            language=bank.language,
            scale=by_curve.astype(np.int64),
            success=success.astype(np.float32),
            difficulty=difficulty,
            miss_relevance=np.where(bank.is_reviewable, np.pad(fitted.relevance.of_a_miss, padding), np.nan),
            is_candidate=bank.is_candidate & is_sound,
        )

    def _curve_rates(self) -> np.ndarray:
        """(points, items): each curve averaged over the error of θ that this assessment leaves."""
        area, params, respondents = self.bank.area, self.bank.params, self.fitted.respondents
        offsets, weights = np.polynomial.hermite_e.hermegauss(5)
        rates = np.empty((len(ABILITIES), len(area)))
        for each in range(self.areas):
            asked = np.flatnonzero(area[: self.own] == each)
            share = respondents[asked] / max(respondents[asked].max(initial=0), 1)
            error = (1 + params[asked].information(ABILITIES) @ share) ** -0.5
            chances = params[area == each].probability(ABILITIES + offsets[:, None] * error)
            rates[:, area == each] = np.tensordot(weights / weights.sum(), chances, 1)
        return rates


def _with_answers(
    correct: np.ndarray, items: np.ndarray, answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sheets with these (student, item, right) written in, and the items that they now span."""
    spanned = np.union1d(items, answers[:, 1])
    merged = np.full((len(correct), len(spanned)), -1, np.int8)
    merged[:, np.searchsorted(spanned, items)] = correct
    merged[answers[:, 0], np.searchsorted(spanned, answers[:, 1])] = answers[:, 2]
    return merged, spanned


def _run(mask: np.ndarray) -> slice | np.ndarray:
    """The mask as a slice where its columns are adjacent, since a slice copies nothing."""
    columns = np.flatnonzero(mask)
    return slice(columns[0], columns[-1] + 1) if len(columns) and np.ptp(columns) < len(columns) else columns
