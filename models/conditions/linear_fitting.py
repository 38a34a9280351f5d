"""Fit the linear model in torch. Every fold is fitted at once, as further columns of one product."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from models.conditions import features
from models.conditions.calibration import fit_pool, fit_softmax, minimise
from models.conditions.features import FRAGMENTS, OPENING, PAIRS, WORDS
from models.conditions.linear import Linear, calibration_terms
from models.device import device, tensor

FOLDS, STEPS, MAX_COLUMNS = 5, 40, 300_000
INTERCEPT = 0.3  # the value of the constant feature, near the others' so that one step size suits all


class Svm(NamedTuple):
    """One-against-the-rest support vector machines on some views of a text."""

    views: dict[int, float]
    by_odds: bool
    """Scale a feature by its log odds ratio for the label (Wang and Manning, 2012), not by its IDF."""
    power: float
    """Of the squared norm. A half gives unit length; less lets a long text count for more."""


SVMS = (
    Svm({WORDS: 1, PAIRS: 1, OPENING: 0.4}, by_odds=True, power=0.25),
    Svm({FRAGMENTS: 1}, by_odds=True, power=0.25),
    Svm({WORDS: 1, PAIRS: 1, FRAGMENTS: 0.5}, by_odds=False, power=0.5),
)
COST, ODDS_PRIOR, ODDS_FLOOR = 0.35, 4.0, 0.2


def fit_linear(
    texts: Sequence[str], labels: np.ndarray, folds: np.ndarray, frequency: np.ndarray
) -> tuple[Linear, np.ndarray]:
    """The mean of the folds' models, and each text's logits (texts, labels) from the one that never saw it.

    `folds` (texts,) runs below FOLDS. `frequency` is `features.text_frequency` of these texts.
    """
    buckets = np.flatnonzero(frequency >= features.MIN_TEXTS)
    buckets = np.sort(buckets[np.argsort(-frequency[buckets], kind="stable")[:MAX_COLUMNS]])
    column_of, cuts = features.columns_for(buckets), list(map(features.cut, features.in_blocks(texts)))
    has = sparse.vstack([features.present(words, column_of) for words in cuts], format="csr")
    lengths = np.concatenate([words.lengths for words in cuts])
    idf = np.log((1 + len(texts)) / (1 + frequency[buckets])) + 1

    classes = int(labels.max()) + 1
    weights = np.zeros((len(buckets), len(SVMS), classes + 1), np.float32)
    biases, margins = np.zeros((len(SVMS), classes)), np.zeros((len(SVMS), len(texts), classes))
    for place, svm in enumerate(SVMS):
        values = np.array([svm.views.get(view, 0) for view in features.VIEWS])[buckets >> features.BITS]
        columns = np.flatnonzero(values)
        values, own = (values * (1 if svm.by_odds else idf))[columns], has[:, columns]
        squares = (own @ values**2).clip(min=1e-9)
        typical = np.median(squares) ** (0.5 - svm.power)
        rows = 1 / (squares**svm.power * typical)
        slopes, biases[place], margins[place] = _fit_folds(own, rows, values, labels, folds, svm.by_odds)
        weights[columns, place, :-1], weights[columns, place, -1] = slopes / typical, values**2

    # Which SVM reads best depends on the corpus: odds suit many long texts, IDF a few short ones.
    shares = fit_pool(margins, labels)[0].clip(min=1e-3)
    shares /= shares.mean()
    weights[..., :-1] *= shares[:, None]

    size = np.log1p(lengths)
    length_scale = np.array([size.mean(), size.std() + 0.1, *np.quantile(size, [0.005, 0.995])])
    terms = calibration_terms(np.tensordot(shares, margins, axes=1), lengths, length_scale)
    calibration = fit_softmax(terms, labels)
    powers = np.array([svm.power for svm in SVMS])
    return Linear(buckets, weights, powers, shares @ biases, length_scale, calibration), terms @ calibration


def _fit_folds(
    has: sparse.csr_array,
    rows: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    by_odds: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Squared hinge loss on `has` scaled by `rows` (texts,) and `values` (columns,).

    Returns the mean slopes (columns, labels) and intercepts (labels,), and held-out margins (texts, labels).
    """
    classes = int(labels.max()) + 1
    forward, backward = sparse_tensor(has), sparse_tensor(has.T.tocsr())
    is_label = tensor(np.tile(np.eye(classes)[labels], FOLDS))
    is_seen = tensor(folds[:, None] != np.arange(FOLDS).repeat(classes))
    by_row, scale = tensor(rows[:, None]), tensor(values[:, None])
    if by_odds:
        scale = scale * _odds_scale(backward @ (is_label * is_seen), backward @ ((1 - is_label) * is_seen))
    rarity = tensor(np.tile(np.sqrt(len(labels) / classes / np.bincount(labels)), FOLDS))
    cost, sign = COST * is_seen * (1 + is_label * (rarity - 1)), 2 * is_label - 1
    solution = torch.zeros(1 + has.shape[1], FOLDS * classes, device=device())

    def margins() -> Tensor:
        return by_row * (forward @ (solution[1:] * scale)) + INTERCEPT * solution[0]

    def loss() -> Tensor:
        shortfall = (1 - sign * margins()).clamp(min=0)
        pull = -2 * cost * shortfall * sign
        slopes = (backward @ (by_row * pull)).mul_(scale).add_(solution[1:])
        solution.grad = torch.cat([INTERCEPT * pull.sum(0, keepdim=True), slopes])
        penalty = solution[1:].square().sum(dtype=torch.float64) / 2
        return (cost * shortfall**2).sum(dtype=torch.float64) + penalty

    minimise(solution, loss, STEPS)
    held_out = margins().view(-1, FOLDS, classes).cpu().numpy()[np.arange(len(labels)), folds]
    mean = torch.cat([INTERCEPT * solution[:1], solution[1:] * scale]).view(-1, FOLDS, classes).mean(1).cpu()
    return mean[1:].numpy(), mean[0].numpy(), held_out


def _odds_scale(inside: Tensor, outside: Tensor) -> Tensor:
    """From each feature's counts inside and outside each label (columns, labels). Its mean square is one."""
    total = inside + outside
    share = (inside.sum(0) + 1) / (total.sum(0) + 2)
    scale = ((inside / share + ODDS_PRIOR) / (outside / (1 - share) + ODDS_PRIOR)).log().abs() + ODDS_FLOOR
    return scale / (((scale**2 * total).sum(0) + 1) / (total.sum(0) + 1)).sqrt()


def sparse_tensor(matrix: sparse.csr_array) -> Tensor:
    matrix.sort_indices()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # torch calls CSR a beta
        starts, columns, values = map(torch.as_tensor, (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(starts, columns, values, matrix.shape).to(device())
