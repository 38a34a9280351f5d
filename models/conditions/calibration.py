"""From scores on held-out texts to probabilities, and to a threshold with a promised recall."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.stats import binom
from torch import Tensor
from torch.nn.functional import cross_entropy

from models.device import tensor

CONFIDENCE = 0.95


def minimise(solution: Tensor, loss: Callable[[], Tensor], steps: int) -> None:
    """L-BFGS, in place. `loss` also sets `solution.grad`."""
    torch.optim.LBFGS([solution], max_iter=steps, history_size=5, line_search_fn="strong_wolfe").step(loss)


def _fit(
    logits: Callable[[Tensor], Tensor], start: np.ndarray, penalty: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """The most probable parameters under a normal prior of precision `penalty` about zero."""
    solution, prior = tensor(start, torch.float64).requires_grad_(), tensor(penalty, torch.float64)
    targets = tensor(labels, torch.int64)

    def loss() -> Tensor:
        solution.grad = None
        total = cross_entropy(logits(solution), targets, reduction="sum") + (prior * solution**2).sum() / 2
        total.backward()
        return total.detach()

    minimise(solution, loss, 200)
    return solution.detach().cpu().numpy()


def fit_softmax(terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression: (texts, terms) -> (terms, labels)."""
    inputs, start = tensor(terms, torch.float64), np.zeros((terms.shape[1], labels.max() + 1))
    return _fit(lambda weights: inputs @ weights, start, np.ones(1), labels)


def fit_pool(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each member (members,) and a bias for each label, from (members, texts, labels).

    With one member this is temperature scaling. The parameters are few, because validation texts are.
    """
    members, _, classes = logits.shape
    inputs = tensor(logits, torch.float64)
    solution = _fit(
        lambda both: torch.tensordot(both[:members], inputs, dims=1) + both[members:],
        np.append(np.full(members, 1 / members), np.zeros(classes)),
        np.append(np.full(members, 0.5), np.full(classes, 4.0)),
        labels,
    )
    return solution[:members], solution[members:]


def texts_needed(recall: float) -> int:
    """With fewer held-out risk texts, not even their lowest score promises this recall."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(recall))


def recall_threshold(scores: np.ndarray, recall: float) -> float:
    """The highest of the risk texts' scores that at least `recall` of such texts reach, with CONFIDENCE.

    The k-th lowest score is too high only if fewer than k of n draws fell in the lowest 1 - recall.
    """
    rank = int((binom.cdf(np.arange(len(scores)), len(scores), 1 - recall) <= 1 - CONFIDENCE).sum())
    return float(np.sort(scores)[rank - 1]) if rank else 0.0


def promised_threshold(scores: np.ndarray, parts: Iterable[np.ndarray], recall: float) -> float:
    """The threshold that gives this recall in each part of the texts that has enough of them to tell."""
    telling = (scores[inside] for inside in parts if inside.sum() >= texts_needed(recall))
    return min((recall_threshold(part, recall) for part in telling), default=1.0)
