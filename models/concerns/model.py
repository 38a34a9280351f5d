"""The concern model: it reads a text passage by passage, and answers for the most worrying one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.torch import load_file, save_file
from scipy.special import expit

from models.concerns.encoder import SentenceEncoder
from models.concerns.examples import OTHER_LANGUAGE, languages
from models.concerns.head import IMMINENT, NAMES, WORRY, Head
from models.concerns.labels import CONCERNS
from models.concerns.passages import MAX_PASSAGES, Span, passages, readable
from models.conditions.features import in_blocks

# Each further sentence is another chance of a false flag, so one of many must be clearer than one alone.
FEW_PASSAGES, ALLOWANCE, MAX_ALLOWANCE = 4, 0.85, 1.5
IMMINENT_FROM = 0.3


class Passages(NamedTuple):
    """Of several texts, in their order. Every text has one at least."""

    text: np.ndarray
    spans: list[Span]
    words: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        found = [(row, span) for row, text in enumerate(texts) for span in passages(text) or [(0, 0)]]
        words = [readable(texts[row][start:stop]) for row, (start, stop) in found]
        return cls(np.array([row for row, _ in found]), [span for _, span in found], words)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.text)

    @property
    def starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def scores(self, worry: np.ndarray) -> np.ndarray:
        """(passages,) probabilities from logits, less the allowance for their text's length."""
        allowance = (ALLOWANCE * np.log(self.counts / FEW_PASSAGES)).clip(0, MAX_ALLOWANCE)
        return expit(worry - allowance[self.text])

    def highest(self, values: np.ndarray) -> np.ndarray:
        """(passages,) -> (texts,)."""
        return np.maximum.reduceat(values, self.starts)


class Reading(NamedTuple):
    """Of texts."""

    score: np.ndarray
    concern: np.ndarray  # "" where there is none
    is_imminent: np.ndarray
    spans: np.ndarray  # (texts, 2) of the passage that raised the concern
    is_read: np.ndarray  # False for a text with no words, in another language, or too long to read to its end
    is_calm: np.ndarray  # unlike nearly all of the corpus's risk texts


@dataclass(frozen=True)
class ConcernModel:
    head: Head
    threshold: float
    risk_labels: list[str]
    """Of the corpus that it learned from."""
    calm_below: dict[str, float]
    """By language, the score that nearly all texts with those labels reach. Elsewhere, the threshold."""
    encoder_checksum: str

    def read(self, texts: Sequence[str], encoder: SentenceEncoder) -> Reading:
        # An erasure can leave a file with no text, and the columns still need their types.
        blocks = [self._read(block, encoder) for block in in_blocks(texts or [""], 200_000)]
        return Reading(*(np.concatenate(column)[: len(texts)] for column in zip(*blocks, strict=True)))

    def _read(self, texts: Sequence[str], encoder: SentenceEncoder) -> Reading:
        parts = Passages.of(texts)
        logits = self.head.logits(self.head.inputs(parts.words, encoder.embed(parts.words))).mean(1).numpy()
        scores, spans = parts.scores(logits[:, WORRY]), np.array(parts.spans)
        is_raised = scores >= self.threshold
        is_imminent = is_raised & (expit(logits[:, IMMINENT]) >= IMMINENT_FROM)
        # A sentence that worries by itself shows a counsellor more than the whole text would.
        is_whole = (spans[:, 0] == spans[parts.starts, 0][parts.text]) & (
            np.diff(parts.text, prepend=-1) == 0
        )
        worst = np.lexsort((-scores, parts.text))[parts.starts]
        shown = np.lexsort((-scores, is_whole, ~is_raised, parts.text))[parts.starts]
        names = np.array(CONCERNS)[logits[worst, NAMES].argmax(1)]
        joined = [
            " ".join(parts.words[at : at + n]) for at, n in zip(parts.starts, parts.counts, strict=True)
        ]
        spoken = languages(joined)
        has_words = [any(map(str.isalpha, text)) for text in texts]
        is_read = (spoken != OTHER_LANGUAGE) & (parts.counts <= MAX_PASSAGES) & has_words
        is_calm = is_read & (scores[worst] < [self.calm_below.get(each, self.threshold) for each in spoken])
        concern = np.where(is_raised[worst], names, "")
        return Reading(scores[worst], concern, parts.highest(is_imminent), spans[shown], is_read, is_calm)

    def save(self, folder: Path) -> None:
        save_file({f.name: getattr(self.head, f.name) for f in fields(Head)}, folder / "head.safetensors")
        described = {name: value for name, value in vars(self).items() if name != "head"}
        (folder / "concerns.json").write_text(json.dumps(described))

    @classmethod
    def load(cls, folder: Path) -> Self:
        head = Head(**load_file(folder / "head.safetensors"))
        return cls(head, **json.loads((folder / "concerns.json").read_text()))
