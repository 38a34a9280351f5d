"""Fit `Genre`: logistic regressions of the corpus against the harmless examples that ship with Trilha."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import softplus

from models.concerns.examples import PERSONAL, SCHOOLWORK, examples
from models.conditions.calibration import minimise
from models.conditions.features import MIN_TEXTS, cut, in_blocks
from models.conditions.genre import Genre, weighted, word_counts
from models.conditions.linear_fitting import FOLDS, sparse_tensor
from models.device import array, tensor

COST, STEPS = 30.0, 60
# The shares of each label's own texts that may be taken for schoolwork, and for an everyday note.
LOST = (0.008, 0.001)
MAX_CUT = 3.0  # log odds. A very uniform corpus would otherwise turn away all but copies of itself


def fit_genre(texts: Sequence[str], labels: np.ndarray, folds: np.ndarray) -> Genre:
    """`labels` and `folds` are (texts,)."""
    others = [each for each in examples("train") if not each.label.concern]
    blocks = in_blocks([*texts, *(each.text for each in others)])
    counts = sparse.vstack([word_counts(cut(block)) for block in blocks], format="csr")
    frequency = np.bincount(counts.indices)
    buckets = np.flatnonzero(frequency >= MIN_TEXTS)
    rarity = np.log(counts.shape[0] / frequency[buckets]) + 1
    inputs = weighted(counts[:, buckets], rarity)

    genre = np.array([""] * len(texts) + [each.genre for each in others])
    is_corpus = genre == ""
    ours, theirs = is_corpus[:, None], genre[:, None] == [SCHOOLWORK, PERSONAL]
    # The two sides of each regression weigh the same.
    balance = (ours | theirs).sum(0) / 2 * (ours / ours.sum(0) + theirs / theirs.sum(0))
    is_seen = np.append(folds, np.arange(len(others)) % FOLDS)[:, None] != np.arange(FOLDS)
    weights = _regress(inputs, is_corpus, COST * is_seen[:, :, None] * balance[:, None])
    margins = (inputs[: len(texts)] @ weights.reshape(len(weights), -1)).reshape(len(texts), FOLDS, -1)
    held_out = margins[np.arange(len(texts)), folds]
    cuts = [np.quantile(held_out[labels == label], LOST, axis=0).diagonal() for label in np.unique(labels)]
    return Genre(buckets, rarity, weights.mean(1), np.minimum(cuts, MAX_CUT))


def _regress(inputs: sparse.csr_array, is_corpus: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """One regression for each column of `cost` (texts, folds, genres): -> (inputs, folds, genres)."""
    forward, backward = (sparse_tensor(m.astype(np.float32).tocsr()) for m in (inputs, inputs.T))
    sign, costs = tensor(2 * is_corpus[:, None] - 1), tensor(cost.reshape(len(cost), -1))
    solution = costs.new_zeros(inputs.shape[1], costs.shape[1])

    def loss() -> Tensor:
        error = -sign * (forward @ solution)
        solution.grad = backward @ (-sign * costs * error.sigmoid()) + solution
        return (costs * softplus(error)).sum(dtype=torch.float64) + solution.square().sum() / 2

    minimise(solution, loss, STEPS)
    return array(solution).reshape(-1, *cost.shape[1:])
