"""The E-step of a large bank, of which each student saw little: it costs by the answer, not by the cell."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.device import device, tensor
from models.irt.items import ItemParameters
from models.irt.posterior import LN2, normalise
from models.irt.scales import AbilityGrid

BLOCK_STUDENTS = 4096


class SparseResponses:
    def __init__(self, correct: np.ndarray) -> None:
        self.students, self.items = correct.shape
        self.blocks = []
        for start in range(0, self.students, BLOCK_STUDENTS):
            some = correct[start : start + BLOCK_STUDENTS]
            student, item = np.divmod(np.flatnonzero(some >= 0), self.items)
            outcome = item + self.items * some[student, item].astype(np.int64)
            cells = sparse.coo_array(
                (np.ones(len(item), bool), (student, outcome)), (len(some), 2 * self.items)
            )
            self.blocks.append((_bags(cells.tocsr()), _bags(cells.tocsc())))

    def counts(self, params: ItemParameters, grid: AbilityGrid) -> tuple[np.ndarray, np.ndarray, float]:
        """Expected right answers and presentations, each (points, items), and the log-likelihood."""
        right, wrong = params.log_probabilities(grid.theta)
        table, prior = tensor(np.hstack([wrong, right]).T / LN2), tensor(grid.log_prior / LN2)
        sums, log_likelihood = torch.zeros_like(table, dtype=torch.float64), 0.0
        for (outcomes, by_student), (students, by_outcome) in self.blocks:
            logs = embedding_bag(outcomes, table, by_student, mode="sum").add_(prior)
            weights, marginal = normalise(logs.T)
            sums += embedding_bag(students, weights.T, by_outcome, mode="sum")
            log_likelihood += marginal.sum(dtype=torch.float64).item()
        wrongs, rights = np.hsplit(sums.cpu().numpy().T, 2)
        return rights, rights + wrongs, log_likelihood


def _bags(cells: sparse.csr_array | sparse.csc_array) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(cells.indices).to(device()), torch.from_numpy(cells.indptr[:-1]).to(device())
