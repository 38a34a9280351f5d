"""The fast default: linear machines on hashed words, pairs and fragments. Scoring needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from models.conditions.features import columns_for, cut, present


@dataclass(frozen=True)
class Linear:
    buckets: np.ndarray  # (columns,)
    weights: np.ndarray  # (columns, machines, labels + 1); the last is a feature's share of the squared norm
    powers: np.ndarray  # (machines,) of the squared norm, by which a machine's sum is divided
    bias: np.ndarray  # (labels,)
    length_scale: np.ndarray  # of the log of the number of words: mean, deviation, and the range seen
    calibration: np.ndarray  # (terms, labels)

    @cached_property
    def column_of(self) -> np.ndarray:
        return columns_for(self.buckets)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """-> (texts, labels)."""
        words = cut(texts)
        sums = present(words, self.column_of) @ self.weights.reshape(len(self.buckets), -1)
        sums = sums.reshape(len(texts), *self.weights.shape[1:]).astype(np.float64)
        margins = (sums[..., :-1] / sums[..., -1:].clip(min=1e-9) ** self.powers[:, None]).sum(1) + self.bias
        return calibration_terms(margins, words.lengths, self.length_scale) @ self.calibration

    def save(self, folder: Path) -> None:
        arrays = {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}
        save_file(arrays, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**load_file(folder / "weights.safetensors"))


def calibration_terms(margins: np.ndarray, lengths: np.ndarray, length_scale: np.ndarray) -> np.ndarray:
    """What a margin is worth depends on the text's length: (texts, labels) -> (texts, 2 * labels + 3)."""
    mean, deviation, low, high = length_scale
    length = (np.log1p(lengths).clip(low, high)[:, None] - mean) / deviation
    return np.hstack([margins, 0.5 * margins * length, length, length**2, np.full_like(length, 3)])
