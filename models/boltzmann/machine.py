"""The Boltzmann machine with its top layer integrated out, on traits of mean 0 and covariance I.

    log p(x, t) = Σᵢ xᵢ (aᵢ + Wᵢᵀt) - ½ tᵀΛt - κᵀt - log G

Given the traits `t`, answers follow a multidimensional 2PL. Given every answer, the traits are normal
with mean Λ⁻¹(Wᵀx - κ). `layers.py` writes the same distribution in the paper's two hidden layers.

An item that is not `coupled` depends on the traits in the same way, but is left out of G: it has no
say in what the population looks like. That suits items that few students saw.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from scipy.special import expit

from models.boltzmann.nodes import ResponsePatterns, TraitPosterior, thin
from models.device import array, tensor

NEARLY_COMPLETE = 0.1  # the share of missing answers up to which a mean field stands in for the nodes
MEAN_FIELD_STEPS = 3
CHUNK_CELLS = 1 << 20
BATCH = 2048  # bounds memory where every student has their own pattern of gaps
LOGIT_LIMIT = 30.0
PRECISION_BITS = 18


@dataclass(frozen=True)
class BoltzmannMachine:
    """`correct` is always int8 (students, items): 1 right, 0 wrong, -1 not presented and summed out."""

    intercepts: np.ndarray  # a (items,)
    slopes: np.ndarray  # W (items, traits)
    coupled: np.ndarray  # (items,) bool
    precision: np.ndarray  # Λ (traits, traits)
    tilt: np.ndarray  # κ (traits,)
    nodes: np.ndarray  # (nodes, traits)
    log_volume: np.ndarray  # (nodes,)

    @property
    def traits(self) -> int:
        return self.slopes.shape[1]

    @cached_property
    def log_prior(self) -> np.ndarray:
        """(nodes,): the population's share at each node."""
        pull = np.logaddexp(0, self.logits(self.nodes)[:, self.coupled]).sum(axis=1)
        energy = ((0.5 * self.nodes @ self.precision + self.tilt) * self.nodes).sum(axis=1)
        density = pull - energy + self.log_volume
        return density - np.logaddexp.reduce(density)

    @cached_property
    def mean_response(self) -> np.ndarray:
        """μ (items,): the population's share of right answers."""
        return np.exp(self.log_prior) @ self.probability(self.nodes)

    def logits(self, traits: np.ndarray) -> np.ndarray:
        """(students, traits) -> (students, items)."""
        return self.intercepts + traits @ self.slopes.T

    def probability(self, traits: np.ndarray) -> np.ndarray:
        """P(right | traits): (students, traits) -> (students, items)."""
        return expit(self.logits(traits))

    def simulate(self, students: int, rng: np.random.Generator) -> np.ndarray:
        """Complete sheets of students drawn from the machine's own population."""
        chance = self.probability(self.nodes).astype(np.float32)
        drawn = chance[rng.choice(len(chance), students, p=np.exp(self.log_prior))]
        return (rng.random(drawn.shape, np.float32) < drawn).astype(np.int8)

    def log_likelihood(self, correct: np.ndarray) -> np.ndarray:
        """(students,): log p of the answers that each student gave."""
        return array(torch.cat([each.log_likelihood for each in self._posteriors(correct)]))

    def infer(self, correct: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """E[t | answers]: float32 (students, traits). `items` names the columns, if some are left out.

        BLAS adds in an order that depends on a row's place in its block. So each sum here is either exact
        or in float64, and rounding the result leaves no trace of who else was in the block.
        """
        items = np.arange(len(self.coupled)) if items is None else items
        coupled = self.coupled[items]
        outer = np.flatnonzero(~coupled & self.slopes[items].any(axis=1))
        presented = correct >= 0
        answered = array(torch.from_numpy(presented).sum(dim=1, dtype=torch.int16))
        answered = answered - presented[:, ~coupled].sum(axis=1)
        easy = (answered >= (1 - NEARLY_COMPLETE) * self.coupled.sum()) & ~presented[:, outer].any(axis=1)
        if easy.all():
            return _rounded(self._mean_field(correct, items), PRECISION_BITS)
        traits = np.empty((len(correct), self.traits))
        if easy.any():
            traits[easy] = self._mean_field(correct[easy], items)
        nodes = thin(tensor(self.nodes, torch.float64))
        posteriors = self._posteriors(correct[~easy], items, torch.float64)
        traits[~easy] = array(torch.cat([each.weights @ nodes for each in posteriors]))
        return _rounded(traits, PRECISION_BITS)

    def leave_one_out(self, correct: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each answer, from the student's other answers alone: the chance that it is right, and the
        student's position along its item's row of `directions` (items, traits).

        Both are (students, items), and mean nothing where the item was not presented.
        """
        logits = tensor(self.logits(self.nodes).clip(-LOGIT_LIMIT, LOGIT_LIMIT))
        along = tensor(self.nodes @ directions.T)
        # Dividing the posterior by an answer's likelihood takes that answer out of it.
        undo_right, undo_wrong = 1 + (-logits).exp(), 1 + logits.exp()
        tables = torch.cat([undo_right, undo_wrong, undo_right * along, undo_wrong * along], dim=1)
        chance, position = np.empty((2, *correct.shape), np.float32)
        for each in self._posteriors(correct):
            right, wrong, at_right, at_wrong = (each.weights @ tables).chunk(4, dim=1)
            is_right = tensor(correct[each.rows] == 1, torch.bool)
            chance[each.rows] = array((1 / right).where(is_right, 1 - 1 / wrong))
            position[each.rows] = array((at_right / right).where(is_right, at_wrong / wrong))
        return chance, position

    def _mean_field(self, correct: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The linear map, with each missing answer set to its chance. Exact for a complete sheet."""
        missing = self.coupled.copy()
        missing[items] &= (correct < 0).any(axis=0)
        absent = np.flatnonzero(missing)
        holes = np.ones((len(correct), len(absent)), bool)
        holes[:, np.isin(absent, items)] = correct[:, missing[items]] < 0
        covariance = np.linalg.inv(self.precision)
        gains, precise = self.slopes @ covariance, partial(tensor, dtype=torch.float64)
        # With so few bits, any sum of the gains fits the 24 of a float32.
        _, largest = np.frexp(np.abs(gains[self.coupled]).sum(axis=0).max())
        seen_gains = thin(tensor(_rounded(gains[items], 23 - largest)))
        origin, absent_gains = precise(-covariance @ self.tilt), thin(precise(gains[absent]))
        intercepts, slopes = precise(self.intercepts[absent]), precise(self.slopes[absent].T)
        usual = precise(self.mean_response[absent])
        traits = np.empty((len(correct), self.traits))
        step = max(1, CHUNK_CELLS // len(items))
        for start in range(0, len(correct), step):
            rows = slice(start, start + step)
            known = origin + tensor(correct[rows] == 1, torch.uint8).float() @ seen_gains
            hole = precise(holes[rows])
            mean = known.addmm(hole * usual, absent_gains)
            for _ in range(MEAN_FIELD_STEPS):
                mean = known.addmm(intercepts.addmm(mean, slopes).sigmoid_().mul_(hole), absent_gains)
            traits[rows] = array(mean)
        return traits

    def _posteriors(
        self, correct: np.ndarray, items: np.ndarray | slice = slice(None), dtype: torch.dtype = torch.float32
    ) -> Iterator[TraitPosterior]:
        weights = [
            tensor(each, dtype)
            for each in (self.intercepts[items], self.slopes[items], self.nodes, self.log_prior)
        ]
        for start in range(0, len(correct), BATCH):
            for each in ResponsePatterns(correct[start : start + BATCH], dtype).posteriors(*weights):
                first = start + each.rows.start
                yield replace(each, rows=slice(first, first + len(each.weights)))


def _rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """As float32, to this many binary places."""
    return (np.rint(values * 2.0**bits) / 2.0**bits).astype(np.float32)
