"""Integrals over the traits, as sums over one set of quasi-random nodes.

The likelihood of a sheet and the partition function are summed over the same nodes. Their ratio is
then a true probability whatever the weights are, so an optimiser cannot drive it to infinity.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from models.device import tensor

# Exam populations have a long upper tail along the first trait, so nodes spread further there.
FIRST_SPREAD, OTHER_SPREAD = 1.8, 1.25
CHUNK_CELLS = 1 << 19  # students by nodes: what a core's cache holds
SPARSE_BELOW = 0.05
LOG_2 = float(np.log(2))
FLOOR = -80.0  # smaller weights count for nothing, and denormal numbers are slow


def thin(matrix: Tensor) -> Tensor:
    """The same matrix stored by columns. BLAS multiplies by a few long columns four times faster so."""
    return matrix.T.contiguous().T


def draw_nodes(traits: int, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (count, traits), and the log of the volume that each stands for (count,), up to a constant."""
    if traits == 1:
        return np.linspace(-7, 7, count)[:, None], np.zeros(count)
    cells = torch.quasirandom.SobolEngine(traits, scramble=True, seed=seed).draw(count, dtype=torch.float64)
    normal = torch.special.ndtri(((cells * count).floor() + 0.5) / count).numpy()
    return normal * np.array([FIRST_SPREAD] + [OTHER_SPREAD] * (traits - 1)), 0.5 * (normal**2).sum(axis=1)


@dataclass(frozen=True)
class TraitPosterior:
    """Of a run of students."""

    rows: slice
    weights: Tensor  # (students, nodes), each row summing to 1
    log_likelihood: Tensor  # (students,)


class ResponsePatterns:
    """Answers, with the cost of the items that were presented paid once for each pattern of them."""

    def __init__(self, correct: np.ndarray, dtype: torch.dtype = torch.float32) -> None:
        presented = correct >= 0
        packed = np.ascontiguousarray(np.packbits(presented, axis=1))
        _, first, pattern = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        self.students = len(correct)
        self.pattern = tensor(pattern, torch.int64)
        self.right, self.patterns = tensor(correct == 1, dtype), tensor(presented[first], dtype)
        if presented.mean() < SPARSE_BELOW:
            self.right, self.patterns = self.right.to_sparse(), self.patterns.to_sparse()

    def posteriors(
        self, intercepts: Tensor, slopes: Tensor, nodes: Tensor, log_prior: Tensor
    ) -> Iterator[TraitPosterior]:
        """Shapes: (items,), (items, traits), (nodes, traits) and (nodes,)."""
        by_pattern = log_prior - self.patterns @ softplus(intercepts[:, None] + slopes @ nodes.T)
        scores = self.right @ thin(torch.column_stack([intercepts, slopes]))
        # In base 2, where the exponential is four times faster.
        by_pattern, by_trait = by_pattern.div_(LOG_2), (nodes.T / LOG_2).contiguous()
        step = max(1, CHUNK_CELLS // len(nodes))
        for start in range(0, self.students, step):
            rows = slice(start, start + step)
            joint = by_pattern.index_select(0, self.pattern[rows]).addmm_(scores[rows, 1:], by_trait)
            peak = joint.amax(dim=1, keepdim=True)
            total = joint.sub_(peak).clamp_(min=FLOOR).exp2_().sum(dim=1, keepdim=True)
            log_likelihood = scores[rows, 0] + LOG_2 * (peak + total.log2())[:, 0]
            yield TraitPosterior(rows, joint.mul_(total.reciprocal_()), log_likelihood)
