"""The small network on the encoder's vectors. It is one network for each fold, and their mean serves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag, gelu

from models.concerns.labels import CONCERNS
from models.conditions.features import BITS, FRAGMENTS, columns_for, cut, present

FOLDS, HIDDEN = 5, 128
WORRY, IMMINENT, NAMES = 0, 1, slice(2, None)  # the outputs: any concern, imminent danger, and which concern
OUTPUTS = 2 + len(CONCERNS)


class Inputs(NamedTuple):
    """Of passages."""

    vectors: Tensor  # (passages, width), standardised
    spellings: csr_array  # (passages, columns) hashed words, pairs and fragments: slang is new to the encoder


@dataclass(frozen=True)
class Head:
    mean: Tensor  # (width,)
    deviation: Tensor  # (width,)
    buckets: Tensor  # (columns,)
    rarity: Tensor  # (columns,) inverse text frequency
    hidden: Tensor  # (width, folds * hidden)
    hidden_bias: Tensor  # (folds * hidden,)
    output: Tensor  # (folds, hidden, outputs)
    output_bias: Tensor  # (folds, outputs)
    spelling: Tensor  # (columns, folds), added to WORRY

    @cached_property
    def column_of(self) -> np.ndarray:
        return columns_for(self.buckets.numpy())

    def inputs(self, passages: Sequence[str], vectors: Tensor) -> Inputs:
        values = self.rarity.numpy() * np.where(self.buckets.numpy() >> BITS == FRAGMENTS, 0.5, 1)
        has = present(cut(passages), self.column_of)
        # The constant keeps a word or two from weighing as much as a sentence.
        norms = np.sqrt(has @ values**2) + 5
        has.data = (values[has.indices] / norms.repeat(np.diff(has.indptr))).astype(np.float32)
        return Inputs((vectors - self.mean).div_(self.deviation), has)

    def logits(self, inputs: Inputs) -> Tensor:
        """-> (passages, folds, outputs)."""
        vectors, has = inputs
        hidden = gelu(vectors @ self.hidden.to(vectors.dtype) + self.hidden_bias).unflatten(1, (FOLDS, -1))
        logits = torch.einsum("pfh,fho->pfo", hidden, self.output) + self.output_bias
        columns, starts, values = map(torch.as_tensor, (has.indices, has.indptr[:-1], has.data))
        logits[..., WORRY] += embedding_bag(
            columns, self.spelling, starts, mode="sum", per_sample_weights=values
        )
        return logits
