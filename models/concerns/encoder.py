"""A frozen BERT sentence encoder. Sentences are packed end to end, so that no work goes on padding."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import layer_norm, linear, pad, scaled_dot_product_attention

from models.device import ALL_THREADS, device, has_fast_bfloat16, one_thread

# The last layer knows the topic. The first keeps the very words, and a middle one who did what to whom.
LAYERS = (0, 8, 12)
TOKEN_VECTORS = "embeddings.word_embeddings.weight"
MAX_TOKENS = 128  # as it was trained
TOKENS_AT_ONCE, TOKEN_STEP = 1024, 256  # few distinct shapes, because each compiles a kernel


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
        self.file = folder / "model.safetensors"
        with safe_open(self.file, "pt") as file:
            names = {*file.keys()} - {TOKEN_VECTORS}
            self.weights = {name: file.get_tensor(name).to(device(), self.dtype) for name in names}
        with self.file.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self.first_token = file.tell() + header[TOKEN_VECTORS]["data_offsets"][0]
        self.remembered: dict[str, Tensor] = {}
        """Sentences that need not be read again."""

    def embed(self, sentences: Sequence[str]) -> Tensor:
        """The mean of each sentence's tokens at each of LAYERS: -> (sentences, width), in half precision."""
        new = [each for each in dict.fromkeys(sentences) if each not in self.remembered]
        tokens = [each.ids for each in self.tokenizer.encode_batch_fast(new)]
        packs, vectors = list(_packs([len(ids) for ids in tokens])), dict(self.remembered)
        # A pack to a core: threads that share one product wait for each other on a busy machine.
        with one_thread(), ThreadPoolExecutor(ALL_THREADS) as pool:
            embedded = pool.map(self._embed_pack, ([tokens[row] for row in pack] for pack in packs))
            for pack, rows in zip(packs, embedded, strict=True):
                vectors.update(zip((new[row] for row in pack), rows, strict=True))
        return torch.stack([vectors[each] for each in sentences])

    @torch.inference_mode()
    def _embed_pack(self, tokens: list[list[int]]) -> Tensor:
        shapes = [(len(list(alike)), length) for length, alike in groupby(map(len, tokens))]
        sizes = [count * length for count, length in shapes]
        spare = -sum(sizes) % TOKEN_STEP

        def by_length(states: Tensor) -> Iterator[Tensor]:
            """(tokens, width) -> (sentences, length, width) for each length."""
            parts = states[: sum(sizes)].split(sizes)
            return (part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True))

        def attend(*projections: Tensor) -> Tensor:
            heads = (
                p.unflatten(2, (self.config["num_attention_heads"], -1)).transpose(1, 2) for p in projections
            )
            return scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2).flatten(0, 1)

        states = self._token_vectors([token for ids in tokens for token in ids]).to(device(), self.dtype)
        states += self.weights["embeddings.position_embeddings.weight"][
            [place for ids in tokens for place in range(len(ids))]
        ]
        states += self.weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise(pad(states, (0, 0, 0, spare)), "embeddings")
        pooled = []
        for layer in range(LAYERS[-1] + 1):
            if layer:
                at = f"encoder.layer.{layer - 1}"
                projections = (
                    self._linear(states, f"{at}.attention.self.{p}") for p in ("query", "key", "value")
                )
                mixed = torch.cat(list(map(attend, *(by_length(p.float()) for p in projections))))
                mixed = pad(mixed.to(self.dtype), (0, 0, 0, spare))
                states += self._linear(mixed, f"{at}.attention.output.dense")
                states = self._normalise(states, f"{at}.attention.output")
                wide = torch.ops.aten.gelu_(self._linear(states, f"{at}.intermediate.dense"))
                states += self._linear(wide, f"{at}.output.dense")
                states = self._normalise(states, f"{at}.output")
            if layer in LAYERS:
                pooled.append(torch.cat([part.mean(1) for part in by_length(states.float())]))
        return torch.cat(pooled, 1).cpu().half()

    def _token_vectors(self, tokens: list[int]) -> Tensor:
        """Their table is most of the file. Mapped, all 380 MB would soon count as this process's memory."""
        size = 4 * self.config["hidden_size"]
        with self.file.open("rb") as file:
            rows = (os.pread(file.fileno(), size, self.first_token + size * token) for token in tokens)
            return torch.frombuffer(bytearray().join(rows), dtype=torch.float32).view(len(tokens), -1)

    def _linear(self, states: Tensor, name: str) -> Tensor:
        return linear(states, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _normalise(self, states: Tensor, name: str) -> Tensor:
        scale, shift = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return layer_norm(states, scale.shape, scale, shift, self.config["layer_norm_eps"])


def _packs(lengths: list[int]) -> Iterator[list[int]]:
    """Positions of the sentences, shortest first, in runs that fit one pass."""
    pack: list[int] = []
    room = TOKENS_AT_ONCE
    for row in np.argsort(lengths, kind="stable").tolist():
        if lengths[row] > room:
            yield pack
            pack, room = [], TOKENS_AT_ONCE
        pack.append(row)
        room -= lengths[row]
    if pack:
        yield pack
