"""The LSTM of Yamani et al. (2026), as the paper specifies it."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn

from models.conditions.features import BITS, cut
from models.device import device

VOCABULARY, TOKENS, EMBEDDING, HIDDEN, DROPOUT = 20_000, 100, 128, 64, 0.5
BATCH, EPOCHS, PATIENCE = 128, 5, 2
_PADDING, _UNKNOWN = 0, 1


class Lstm(nn.Module):
    """Trained on a text's first 100 tokens. A longer text is scored whole, 100 tokens at a time."""

    def __init__(self, vocabulary: np.ndarray, stop_words: np.ndarray, labels: int) -> None:
        """Words are given by their hash buckets."""
        super().__init__()
        self.register_buffer("vocabulary", torch.as_tensor(vocabulary))
        self.register_buffer("stop_words", torch.as_tensor(stop_words))
        self.token_of = np.full(1 << BITS, _UNKNOWN)
        self.token_of[vocabulary] = np.arange(len(vocabulary)) + 2
        self.token_of[stop_words] = _PADDING
        self.embedding = nn.Embedding(len(vocabulary) + 2, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, HIDDEN, batch_first=True)
        hidden, output = nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, labels)
        self.head = nn.Sequential(nn.Dropout(DROPOUT), hidden, nn.ReLU(), output)
        # Keras's starting values, which the paper used. With torch's, five epochs learn little.
        nn.init.uniform_(self.embedding.weight, -0.05, 0.05)
        gates = dict(self.lstm.named_parameters())
        nn.init.xavier_uniform_(gates["weight_ih_l0"])
        nn.init.orthogonal_(gates["weight_hh_l0"])
        nn.init.zeros_(gates["bias_ih_l0"])
        nn.init.zeros_(gates["bias_hh_l0"]).data[HIDDEN : 2 * HIDDEN] = 1
        for layer in (hidden, output):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.to(device()).eval()

    def forward(self, tokens: Tensor) -> Tensor:
        """(windows, tokens), padded at the end -> (windows, labels)."""
        lengths = (tokens != _PADDING).sum(1).clamp(min=1)
        states, _ = self.lstm(self.embedding(tokens[:, : int(lengths.max())]))
        return self.head(states[torch.arange(len(tokens)), lengths - 1])

    def windows(self, texts: Sequence[str]) -> tuple[Tensor, np.ndarray]:
        """Tokens (windows, 100), and each text's first window (texts,)."""
        words = cut(texts)
        found = self.token_of[words.buckets]
        starts = np.append(0, np.cumsum(found != _PADDING))[words.starts]
        sizes = np.maximum(1, -(-np.diff(starts) // TOKENS))
        first = np.cumsum(sizes) - sizes
        tokens = np.full(sizes.sum() * TOKENS, _PADDING)
        places = np.arange(starts[-1]) + np.repeat(first * TOKENS - starts[:-1], np.diff(starts))
        tokens[places] = found[found != _PADDING]
        return torch.as_tensor(tokens.reshape(-1, TOKENS), device=device()), first

    @torch.inference_mode()
    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """-> (texts, labels): the mean over a text's windows, by their number of tokens."""
        tokens, first = self.windows(texts)
        logits = torch.cat([self(block) for block in tokens.split(512)]).cpu().numpy()
        weights = (tokens != _PADDING).sum(1, keepdim=True).clamp(min=1).cpu().numpy()
        return np.add.reduceat(logits * weights, first) / np.add.reduceat(weights, first)

    def save(self, folder: Path) -> None:
        save_file({k: v.cpu().numpy() for k, v in self.state_dict().items()}, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = load_file(folder / "weights.safetensors")
        model = cls(saved["vocabulary"], saved["stop_words"], len(saved["head.3.bias"]))
        model.load_state_dict({name: torch.as_tensor(value) for name, value in saved.items()})
        return model


def fit_lstm(
    texts: Sequence[str],
    labels: np.ndarray,
    is_validation: np.ndarray,
    *,
    stop_words: Sequence[str],
    seed: int,
) -> tuple[Lstm, list[dict[str, float]]]:
    """The model at its best validation loss, and each epoch's loss and accuracy."""
    torch.manual_seed(seed)
    words = cut(texts)
    frequency = np.bincount(words.buckets[np.repeat(~is_validation, words.lengths)], minlength=1 << BITS)
    removed = cut(stop_words).buckets
    frequency[removed] = 0
    commonest = np.argsort(-frequency, kind="stable")[: min(VOCABULARY, np.count_nonzero(frequency))]
    model = Lstm(np.sort(commonest), removed, int(labels.max()) + 1)
    tokens, first = model.windows(texts)
    tokens, targets = tokens[first], torch.as_tensor(labels, device=device())
    optimizer = torch.optim.Adam(model.parameters(), eps=1e-7, fused=True)

    def one_pass(rows: np.ndarray, *, learn: bool) -> tuple[float, float]:
        model.train(learn)
        total, right = 0.0, 0
        for batch in torch.as_tensor(rows).split(BATCH):
            with torch.set_grad_enabled(learn):
                logits = model(tokens[batch])
                loss = nn.functional.cross_entropy(logits, targets[batch])
            if learn:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            total += loss.item() * len(batch)
            right += int((logits.argmax(1) == targets[batch]).sum())
        return total / len(rows), right / len(rows)

    random = np.random.default_rng(seed)
    curves: list[dict[str, float]] = []
    best_epoch, best_weights = 0, model.state_dict()
    for epoch in range(EPOCHS):
        trained = one_pass(random.permutation(np.flatnonzero(~is_validation)), learn=True)
        checked = one_pass(np.flatnonzero(is_validation), learn=False)
        names = ("loss", "accuracy", "validation_loss", "validation_accuracy")
        curves.append(dict(zip(names, trained + checked, strict=True)))
        if checked[0] <= curves[best_epoch]["validation_loss"]:
            best_epoch, best_weights = epoch, copy.deepcopy(model.state_dict())
        if epoch - best_epoch >= PATIENCE:
            break
    model.load_state_dict(best_weights)
    return model, curves
