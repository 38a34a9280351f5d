"""A Hugging Face encoder, fine-tuned. It reads a long text whole, as windows that are pooled."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import pad

from models.device import device, has_fast_bfloat16

WINDOW = 256  # tokens
BATCH = 16  # texts in a training step
TRAINING_WINDOWS = 2  # of one text in one step; others are drawn in other epochs
TOKENS_AT_ONCE = 2048  # larger passes fall out of the processor's cache
WORD_DROPOUT = 0.1


class Encoder(nn.Module):
    def __init__(self, source: str | Path, labels: int) -> None:
        """`source` is a model's name on the Hugging Face hub, or a folder."""
        from transformers import AutoModel, AutoTokenizer, logging

        logging.disable_progress_bar()
        super().__init__()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(source)
        self.body = AutoModel.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
        self.padding = self.tokenizer.pad_token_id or 0
        self.head = nn.Linear(self.body.config.hidden_size, labels)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        marked = self.tokenizer("a", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        self.opening, self.closing = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        positions = getattr(self.body.config, "max_position_embeddings", WINDOW + 2) - 2
        self.room = min(WINDOW, positions // 16 * 16) - len(self.opening) - len(self.closing)
        # Training stays in eval mode too: dropping words regularises for less than dropping units costs.
        self.to(device()).eval()

    def tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        encoded = self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        return [np.array(ids, dtype=np.int64) for ids in encoded]

    def windows(self, tokens: np.ndarray) -> list[Tensor]:
        parts = np.array_split(tokens, max(1, math.ceil(len(tokens) / self.room)))
        return [
            torch.tensor([*self.opening, *part.tolist(), *self.closing], dtype=torch.long) for part in parts
        ]

    def forward(self, texts: list[list[Tensor]]) -> Tensor:
        """Logits of the mean state over all windows of each text: -> (texts, labels)."""
        windows = sorted(((w, row) for row, text in enumerate(texts) for w in text), key=lambda w: -len(w[0]))
        sums = torch.zeros(len(texts), self.head.in_features, device=device())
        for alike in _of_like_length(windows):
            # Few distinct shapes, because the matrix library compiles a kernel for each.
            width = 16 * max(1, math.ceil(len(alike[0][0]) / 16))
            ids = torch.stack([pad(w, (0, width - len(w)), value=self.padding) for w, _ in alike]).to(
                device()
            )
            mask = torch.tensor([[len(w)] for w, _ in alike]).gt(torch.arange(width)).long().to(device())
            states = self.body(input_ids=ids, attention_mask=mask).last_hidden_state.float()
            rows = torch.tensor([row for _, row in alike], device=device())
            sums = sums.index_add(0, rows, (states * mask[..., None]).sum(1))
        lengths = torch.tensor([max(1, sum(map(len, text))) for text in texts], device=device())
        return self.head(sums / lengths[:, None]).float()

    @torch.inference_mode()
    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """-> (texts, labels). In full precision, so that a text's answer does not depend on its batch."""
        blocks = [texts[start : start + 512] for start in range(0, len(texts), 512)]
        return torch.cat([self([self.windows(t) for t in self.tokens(b)]) for b in blocks]).cpu().numpy()

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        save_file(self.head.state_dict(), folder / "head.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        head = load_file(folder / "head.safetensors")
        encoder = cls(folder, len(head["bias"]))
        encoder.head.load_state_dict(head)
        return encoder


def _of_like_length(longest_first: list[tuple[Tensor, int]]) -> Iterator[list[tuple[Tensor, int]]]:
    """Runs of windows that fit one pass with little padding."""
    run: list[tuple[Tensor, int]] = []
    for entry in longest_first:
        if run:
            width = len(run[0][0])
            if (len(run) + 1) * width > TOKENS_AT_ONCE or len(entry[0]) < 0.75 * width - 16:
                yield run
                run = []
        run.append(entry)
    yield run


def fine_tune(
    encoder: Encoder, texts: Sequence[str], labels: np.ndarray, *, epochs: int, rate: float, seed: int
) -> list[float]:
    """Train in place on `labels` (texts,), and return each epoch's mean loss."""
    random = np.random.default_rng(seed)
    tokens, targets = encoder.tokens(texts), torch.as_tensor(labels, device=device())
    # Frozen, the word vectors cost no time and do not record which words the corpus holds.
    encoder.body.get_input_embeddings().requires_grad_(False)
    body = [weight for weight in encoder.body.parameters() if weight.requires_grad]
    groups = [{"params": body, "lr": rate}, {"params": list(encoder.head.parameters()), "lr": 2e-3}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    steps = epochs * math.ceil(len(texts) / BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.08 * steps), (steps - step) / (0.92 * steps))
    )
    # Common labels get a head start in training alone, so that the model learns to favour rare ones.
    head_start = 0.5 * torch.bincount(targets, minlength=encoder.head.out_features).add(1).log()
    head_start -= head_start.mean()

    def sample(row: int) -> list[Tensor]:
        kept = tokens[row][random.random(len(tokens[row])) >= WORD_DROPOUT]
        first, *others = encoder.windows(kept if len(tokens[row]) > 12 else tokens[row])
        return [first, *(others[at] for at in random.permutation(len(others))[: TRAINING_WINDOWS - 1])]

    losses = []
    for _ in range(epochs):
        total = 0.0
        for rows in np.array_split(random.permutation(len(texts)), steps // epochs):
            with torch.autocast(device().type, torch.bfloat16, enabled=has_fast_bfloat16()):
                logits = encoder([sample(row) for row in rows])
            loss = nn.functional.cross_entropy(logits + head_start, targets[rows], label_smoothing=0.03)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(body, 1.0)
            optimizer.step()
            schedule.step()
            total += loss.item() * len(rows)
        losses.append(total / len(texts))
    return losses
