"""Fit the head. A text is labelled as a whole, so its most worrying passage answers for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy

from models.concerns.head import FOLDS, HIDDEN, IMMINENT, NAMES, OUTPUTS, WORRY, Head, Inputs
from models.concerns.model import Passages
from models.conditions import features
from models.device import has_fast_bfloat16, one_thread

EPOCHS, BATCH = 10, 128
RATE, SPELLING_RATE, DECAY, DROPOUT, SMOOTHING = 2e-3, 0.03, 1.0, 0.4, 0.01
UNNAMED = -100  # which `cross_entropy` passes over
LEARNED = ("hidden", "hidden_bias", "output", "output_bias")


class Targets(NamedTuple):
    """Of texts."""

    is_worrying: np.ndarray
    is_imminent: np.ndarray
    concern: np.ndarray  # a position in CONCERNS, or UNNAMED for a harmless text or a corpus's
    weight: np.ndarray
    fold: np.ndarray


def fit_head(
    texts: Sequence[str], passages: Passages, vectors: Tensor, targets: Targets, seed: int
) -> tuple[Head, np.ndarray]:
    """The head, and the logits of WORRY (passages,) from the fold that never saw each one's text."""
    chance, random = torch.Generator().manual_seed(seed), np.random.default_rng(seed)
    head = _untrained(texts, vectors, chance)
    groups = [
        {"params": [getattr(head, name).requires_grad_() for name in LEARNED], "weight_decay": DECAY},
        {"params": [head.spelling.requires_grad_()], "weight_decay": 0},
    ]
    optimizer, batches = torch.optim.AdamW(groups, fused=True), len(texts) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [RATE, SPELLING_RATE], EPOCHS * batches, pct_start=0.1
    )
    inputs = head.inputs(passages.words, vectors)
    # Drawing a mask for each passage would take longer than the rest of a step.
    masks = (torch.rand(2048, vectors.shape[1], generator=chance) > DROPOUT) / (1 - DROPOUT)
    precision = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
    with one_thread():
        for _ in range(EPOCHS):
            batch_of = (random.permutation(len(texts)) % batches)[passages.text]
            for batch in range(batches):
                rows = np.flatnonzero(batch_of == batch)
                dropped = inputs.vectors[rows] * masks[random.integers(len(masks), size=len(rows))]
                logits = head.logits(Inputs(dropped.to(precision), inputs.spellings[rows]))
                optimizer.zero_grad()
                _loss(logits, passages.text[rows], targets).backward()
                optimizer.step()
                schedule.step()
        head = replace(head, **{name: getattr(head, name).detach() for name in (*LEARNED, "spelling")})
        blocks = np.array_split(np.arange(len(vectors)), batches)
        worry = torch.cat([head.logits(Inputs(inputs.vectors[b], inputs.spellings[b])) for b in blocks])
    return head, worry.numpy()[np.arange(len(worry)), targets.fold[passages.text], WORRY]


def _untrained(texts: Sequence[str], vectors: Tensor, chance: torch.Generator) -> Head:
    frequency = features.text_frequency(texts)[: features.OPENING << features.BITS]
    buckets, width = np.flatnonzero(frequency >= features.MIN_TEXTS), vectors.shape[1]
    deviation, mean = torch.std_mean(vectors.float(), 0)
    return Head(
        mean,
        deviation + 1e-3,
        torch.tensor(buckets, dtype=torch.int32),
        torch.tensor(np.log(len(texts) / frequency[buckets]), dtype=torch.float32),
        torch.randn(width, FOLDS * HIDDEN, generator=chance) / (3 * width) ** 0.5,
        torch.zeros(FOLDS * HIDDEN),
        torch.randn(FOLDS, HIDDEN, OUTPUTS, generator=chance) / (3 * HIDDEN) ** 0.5,
        torch.zeros(FOLDS, OUTPUTS),
        torch.zeros(len(buckets), FOLDS),
    )


def _loss(logits: Tensor, text: np.ndarray, targets: Targets) -> Tensor:
    """`logits` (passages, folds, outputs) are of whole texts, which `text` (passages,) numbers."""
    rows, within = np.unique(text, return_inverse=True)
    is_worrying, is_imminent, concern, weight, fold = (torch.as_tensor(column[rows]) for column in targets)
    by_text = torch.as_tensor(within)[:, None, None].expand_as(logits)
    highest = logits.new_zeros(len(rows), FOLDS, OUTPUTS).scatter_reduce(
        0, by_text, logits, "amax", include_self=False
    )
    is_worst = logits[..., WORRY] == highest[within, :, WORRY]
    of_worst = torch.zeros_like(highest).scatter_add(0, by_text, logits * is_worst[..., None])

    def each_fold(values: Tensor) -> Tensor:
        return values[:, None].expand(-1, FOLDS)

    smoothed = each_fold(is_worrying * (1 - 2 * SMOOTHING) + SMOOTHING)
    worry = logistic_loss(highest[..., WORRY], smoothed, reduction="none")
    name = cross_entropy(of_worst[..., NAMES].mT, each_fold(concern), reduction="none")
    imminence = logistic_loss(highest[..., IMMINENT], each_fold(is_imminent.float()), reduction="none")
    losses = worry + 0.3 * name + imminence * each_fold(concern != UNNAMED)
    return (losses * each_fold(weight) * (each_fold(fold) != torch.arange(FOLDS))).mean()
