"""The paper's back-propagation network, and the linear model that it is measured against.

Every fold's network is one slice of a batch, so cross-validation is a single training run.
Rows are on the last axis, where torch's products and softmax are fastest for layers this narrow.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from models.device import device

STEP = 0.02
ITERATIONS = 400
DECAY = 0.5  # Times √rows, against a summed loss: the smaller the study, the more its weights are held back.


def hidden_units(inputs: int, grades: int) -> int:
    """The paper's √(m + n) + a, with the a that gives its 8 units for 9 inputs and 4 grades."""
    return round(math.sqrt(inputs + grades)) + 4


def logits(features: Tensor, layers: list[Tensor]) -> Tensor:
    """(networks, features, rows) -> (networks, grades, rows). A layer is (networks, out, in + bias)."""
    for depth, layer in enumerate(layers):
        features = torch.baddbmm(layer[..., -1:], layer[..., :-1], features.relu() if depth else features)
    return features


def train(
    features: np.ndarray, grades: np.ndarray, is_training: np.ndarray, widths: list[int], seed: int
) -> list[np.ndarray]:
    """Full-batch Adam on cross-entropy. `widths` is [hidden, grades], or [grades] for the linear model.

    features (networks, features, rows), grades (rows,), is_training (networks, rows).
    """
    # A feature that is always zero, such as a dropped input, costs no time and gets no weight.
    is_used = (features * is_training[:, None] != 0).any(axis=2)
    columns = np.flatnonzero(is_used.any(axis=0))
    x = torch.as_tensor(features[:, columns], device=device())
    counted = torch.as_tensor(is_training[:, None], dtype=torch.float32, device=device())
    target = torch.as_tensor(np.arange(widths[-1])[:, None] == grades, dtype=torch.float32, device=device())

    random, starts = np.random.default_rng(seed), []
    for before, after in pairwise([features.shape[1], *widths]):
        starts.append(np.tile(random.normal(0, 0.2, (after, before + 1)), (len(features), 1, 1)))
    starts[0][..., :-1] *= is_used[:, None]
    first, trained = np.zeros(starts[0].shape, np.float32), [*columns, -1]
    starts[0] = starts[0][..., trained]
    layers = [torch.tensor(s, dtype=torch.float32, device=device(), requires_grad=True) for s in starts]

    # The network's decay would cripple the linear model, and flatter the network beside it.
    decay = DECAY * math.sqrt(len(grades)) if len(widths) > 1 else 1.0
    optimiser = torch.optim.Adam(layers, lr=STEP, fused=True)
    for iteration in range(ITERATIONS):
        optimiser.param_groups[0]["lr"] = STEP * min(1, 3 * (1 - iteration / ITERATIONS))
        optimiser.zero_grad()
        cross_entropy = -(logits(x, layers).log_softmax(dim=1) * target * counted).sum()
        (cross_entropy + decay / 2 * sum(layer[..., :-1].square().sum() for layer in layers)).backward()
        optimiser.step()

    first[..., trained], *rest = (layer.detach().cpu().numpy() for layer in layers)
    return [first, *rest]


def probabilities(features: np.ndarray, layers: list[np.ndarray]) -> np.ndarray:
    """(networks, features, rows) -> (networks, rows, grades)."""
    x, *weights = (torch.tensor(array, dtype=torch.float64, device=device()) for array in [features, *layers])
    return logits(x, weights).softmax(dim=1).mT.cpu().numpy()
