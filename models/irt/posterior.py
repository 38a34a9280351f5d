"""Each student's posterior over a grid of abilities: the one kernel under scoring, fitting and repair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.device import device
from models.irt.items import ItemParameters
from models.irt.scales import AbilityGrid

BLOCK_ROWS, BLOCK_CELLS = 4096, 2**20
LN2 = float(np.log(2))
# Weights below 2 ** -80 change nothing, and would slow the products down as subnormal numbers.
LOWEST_LOG_WEIGHT = -80.0


@dataclass(frozen=True)
class AbilityPosterior:
    """One block of students. Students run along the last axis, where reductions vectorise best."""

    rows: slice
    design: Tensor  # (students, columns), as `ResponseMatrix` lays them out
    weights: Tensor  # (points, students), each student's summing to 1
    log_likelihood: Tensor  # (students,), marginal


class ResponseMatrix:
    """Answers laid out so that log-likelihoods are one matrix product.

    The columns are: right or not, for each item; presented or not, only for the items that somebody
    missed; and a constant, which carries the prior and the items that everybody saw.
    """

    def __init__(self, correct: np.ndarray, dtype: torch.dtype = torch.float32) -> None:
        """`correct` is int8 (students, items): 1 right, 0 wrong, -1 not presented."""
        self.students, self.items = correct.shape
        self.dtype = dtype
        cells = torch.from_numpy(np.require(correct, np.int8, ["C", "W"])).to(device())
        self.gaps = np.zeros(0, dtype=np.int64)
        if correct.size and correct.min() < 0:
            self.gaps = np.flatnonzero(correct.min(axis=0) < 0)
        self._presented = (cells[:, self.gaps] >= 0).view(torch.int8)
        self._right = cells.clamp(min=0) if len(self.gaps) else cells
        self.columns = self.items + len(self.gaps) + 1
        # For each item, the column that says whether it was presented.
        self.presented_column = np.full(self.items, self.columns - 1)
        self.presented_column[self.gaps] = self.items + np.arange(len(self.gaps))

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """How many answers to each item are right, and how many wrong."""
        right, seen = (
            sum(part.float().sum(dim=0).double() for part in cells.split(BLOCK_ROWS))
            for cells in (self._right, self._presented)
        )
        presented = np.full(self.items, float(self.students))
        presented[self.gaps] = torch.as_tensor(seen).cpu().numpy()
        rights = torch.as_tensor(right).cpu().numpy()
        return rights, presented - rights

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=device())

    def table(self, right: np.ndarray, wrong: np.ndarray, constant: np.ndarray | float = 0.0) -> np.ndarray:
        """What each column adds, given what a right and a wrong answer add: (n, items) -> (n, columns)."""
        complete = np.delete(wrong, self.gaps, axis=1).sum(axis=1)
        return np.column_stack([right - wrong, wrong[:, self.gaps], complete + constant])

    def posteriors(self, params: ItemParameters, grid: AbilityGrid) -> Iterator[AbilityPosterior]:
        """Block by block. A block's design is overwritten by the next one's."""
        table = self.tensor(self.table(*params.log_probabilities(grid.theta), grid.log_prior) / LN2)
        size = max(min(BLOCK_ROWS, BLOCK_CELLS // self.columns, self.students), 1)
        buffer = table.new_ones((size, self.columns))
        for start in range(0, self.students, size):
            rows = slice(start, min(start + size, self.students))
            design = buffer[: rows.stop - start]
            design[:, : self.items] = self._right[rows]
            design[:, self.items : -1] = self._presented[rows]
            yield AbilityPosterior(rows, design, *normalise(table @ design.T))


def normalise(logs: Tensor) -> tuple[Tensor, Tensor]:
    """(points, students) logs -> weights that sum to 1, in place, and the natural log of their total.

    The logs are in base 2, because torch's exp2 is four times as fast as its exp.
    """
    peak = logs.amax(dim=0)
    total = logs.sub_(peak).clamp_(min=LOWEST_LOG_WEIGHT).exp2_().sum(dim=0)
    return logs.mul_(total.reciprocal()), total.log_().add_(peak, alpha=LN2)
