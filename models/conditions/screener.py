"""Any of the text models behind one interface: probabilities, a flag, and a refusal to guess."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

from models.concerns.examples import languages
from models.conditions.familiarity import MIN_FAMILIARITY, familiarity
from models.conditions.features import BITS, cut, in_blocks
from models.conditions.genre import Genre
from models.conditions.linear import Linear

EMPTY, UNFAMILIAR, OTHER_WRITING = "empty", "unfamiliar", "other_writing"
GENRE = "genre.safetensors"
PASSAGE = 200  # words. A text of over two passages is also read by parts, lest one alarming part be diluted


class Member(Protocol):
    """A linear model, an LSTM or an encoder."""

    def logits(self, texts: Sequence[str]) -> np.ndarray: ...

    def save(self, folder: Path) -> None: ...


class Screening(NamedTuple):
    probabilities: np.ndarray  # (texts, labels); meaningless where the model abstains
    risk: np.ndarray  # the probability of the risk labels: the text's, or its worst passage's if higher
    needs_review: np.ndarray
    abstain_reason: np.ndarray  # EMPTY, UNFAMILIAR, OTHER_WRITING or ""
    word_count: np.ndarray
    familiarity: np.ndarray
    is_other_writing: np.ndarray  # unlike the corpus's texts of its likeliest label
    has_risk_label: np.ndarray

    def beside(self, is_read: np.ndarray, is_calm: np.ndarray) -> Self:
        """Where another model has read a text, this one answers only for writing like its corpus.

        Those that are `is_calm` are, to that model, unlike nearly all of the corpus's risk texts.
        """
        is_other = is_read & (self.is_other_writing | is_calm & self.has_risk_label)
        reason = np.where(is_other & (self.abstain_reason == ""), OTHER_WRITING, self.abstain_reason)
        is_answered = is_read & (is_calm | (reason != ""))
        return self._replace(abstain_reason=reason, needs_review=self.needs_review & ~is_answered)


@dataclass(frozen=True)
class Screener:
    labels: list[str]
    risk_labels: list[str]
    threshold: float
    members: dict[str, Member]
    member_weights: np.ndarray  # (members,)
    bias: np.ndarray  # (labels,)
    known_words: np.ndarray  # hash buckets
    thresholds: dict[str, float] = field(default_factory=dict)  # of the languages that have their own
    genre: Genre | None = None  # the first release's models have none

    @property
    def kind(self) -> str:
        return "+".join(self.members)

    @cached_property
    def is_risk(self) -> np.ndarray:
        return np.isin(self.labels, self.risk_labels)

    @cached_property
    def is_known(self) -> np.ndarray:
        return np.bincount(self.known_words, minlength=1 << BITS) > 0

    def pool(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        """Each member's logits -> probabilities (texts, labels)."""
        return softmax(np.tensordot(self.member_weights, logits, axes=1) + self.bias, axis=1)

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        if not len(texts):
            return np.empty((0, len(self.labels)))
        members = self.members.values()
        return np.vstack([self.pool([one.logits(block) for one in members]) for block in in_blocks(texts)])

    def screen(self, texts: Sequence[str]) -> Screening:
        return Screening(*map(np.concatenate, zip(*map(self._screen, in_blocks(texts)), strict=True)))

    def _screen(self, texts: Sequence[str]) -> Screening:
        words, probabilities = cut(texts), self.probabilities(texts)
        risk = probabilities[:, self.is_risk].sum(1)
        parts = [
            (row, part)
            for row in np.flatnonzero(words.lengths > 2 * PASSAGE).tolist()
            for part in passages(texts[row])
        ]
        if parts:
            rows, long_texts = zip(*parts, strict=True)
            np.maximum.at(risk, list(rows), self.probabilities(long_texts)[:, self.is_risk].sum(1))
        familiar = familiarity(words, self.is_known)
        reason = np.select([words.lengths == 0, familiar < MIN_FAMILIARITY], [EMPTY, UNFAMILIAR], "")
        top = probabilities.argmax(1)
        flagged = (risk >= self._threshold_of(texts)) | self.is_risk[top] | (reason != "")
        is_other = ~self.genre.is_like_corpus(words, top) if self.genre else np.zeros(len(texts), bool)
        return Screening(
            probabilities,
            risk.clip(max=1),
            flagged,
            reason,
            words.lengths,
            familiar,
            is_other,
            self.is_risk[top],
        )

    def _threshold_of(self, texts: Sequence[str]) -> np.ndarray:
        spoken = languages(texts) if self.thresholds else [""]
        return np.array([self.thresholds.get(language, self.threshold) for language in spoken])

    def save(self, folder: Path) -> None:
        described = {
            "labels": self.labels,
            "risk_labels": self.risk_labels,
            "threshold": self.threshold,
            "thresholds": self.thresholds,
            "members": list(self.members),
        }
        (folder / "screener.json").write_text(json.dumps(described))
        if self.genre:
            save_file({name: np.ascontiguousarray(v) for name, v in vars(self.genre).items()}, folder / GENRE)
        arrays = {"member_weights": self.member_weights, "bias": self.bias, "known_words": self.known_words}
        save_file(arrays, folder / "screener.safetensors")
        for kind, member in self.members.items():
            (folder / kind).mkdir()
            member.save(folder / kind)

    @classmethod
    def load(cls, folder: Path) -> Self:
        described = json.loads((folder / "screener.json").read_text())
        described["members"] = {kind: _load_member(kind, folder / kind) for kind in described["members"]}
        described["genre"] = Genre(**load_file(folder / GENRE)) if (folder / GENRE).exists() else None
        return cls(**described | load_file(folder / "screener.safetensors"))


def _load_member(kind: str, folder: Path) -> Member:
    """Only the networks import torch, so the linear model is loaded without it."""
    if kind == "lstm":
        from models.conditions.lstm import Lstm

        return Lstm.load(folder)
    if kind == "encoder":
        from models.conditions.encoder import Encoder

        return Encoder.load(folder)
    return Linear.load(folder)


def passages(text: str) -> list[str]:
    """Equal parts of at most PASSAGE words."""
    words = text.split()
    count = -(-len(words) // PASSAGE)
    return [" ".join(words[len(words) * at // count : len(words) * (at + 1) // count]) for at in range(count)]
