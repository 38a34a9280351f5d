"""Train the candidate models, and choose one. Nothing here is given a test text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from models.conditions import features
from models.conditions.calibration import fit_pool, promised_threshold, recall_threshold, texts_needed
from models.conditions.linear_fitting import FOLDS, fit_linear
from models.conditions.lstm import fit_lstm
from models.conditions.metrics import confusion, macro_f1
from models.conditions.screener import Member, Screener
from models.conditions.slices import Slices, slice_recall, slices

if TYPE_CHECKING:
    from models.conditions.encoder import Encoder


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: np.ndarray  # (texts,) positions in `names`
    names: list[str]
    groups: np.ndarray  # (texts,) integers; a group stays in one fold
    is_validation: np.ndarray
    sources: list[list[str]]  # the files that hold each text

    @cached_property
    def slices(self) -> Slices:
        return slices(self.texts, self.sources)

    def folds(self, seed: int) -> np.ndarray:
        group = np.unique(self.groups, return_inverse=True)[1]
        return np.random.default_rng(seed).permutation(group.max() + 1)[group] % FOLDS


@dataclass(frozen=True)
class Fitted:
    model: Member
    held_out: np.ndarray  # (texts, labels) logits; NaN for a text that the model learned from
    curves: Sequence[dict[str, float]] = ()


@dataclass(frozen=True)
class Candidate:
    screener: Screener
    log_loss: float  # on validation texts, as is macro_f1
    macro_f1: float
    threshold_texts: int  # held-out texts of the rarest risk label


def train_linear(examples: Examples, frequency: np.ndarray, seed: int) -> Fitted:
    return Fitted(*fit_linear(examples.texts, examples.labels, examples.folds(seed), frequency))


def train_lstm(examples: Examples, stop_words: Sequence[str], seed: int) -> Fitted:
    model, curves = fit_lstm(
        examples.texts, examples.labels, examples.is_validation, stop_words=stop_words, seed=seed
    )
    return Fitted(model, validation_logits(model, examples), curves)


def train_encoder(examples: Examples, encoder: "Encoder", epochs: int, rate: float, seed: int) -> Fitted:
    from models.conditions.encoder import fine_tune

    rows = np.flatnonzero(~examples.is_validation)
    texts = [examples.texts[row] for row in rows]
    losses = fine_tune(encoder, texts, examples.labels[rows], epochs=epochs, rate=rate, seed=seed)
    return Fitted(encoder, validation_logits(encoder, examples), [{"loss": loss} for loss in losses])


def validation_logits(model: Member, examples: Examples) -> np.ndarray:
    rows = np.flatnonzero(examples.is_validation)
    logits = np.full((len(examples.texts), len(examples.names)), np.nan)
    logits[rows] = model.logits([examples.texts[row] for row in rows])
    return logits


def make_candidate(
    members: dict[str, Fitted],
    examples: Examples,
    frequency: np.ndarray,
    risk_labels: list[str],
    recall: float,
) -> Candidate:
    """Calibrate these members as one model and set its threshold, on texts that none learned from."""
    logits = np.array([fitted.held_out for fitted in members.values()])
    unseen = ~np.isnan(logits).any(axis=(0, 2))
    logits, labels = logits[:, unseen], examples.labels[unseen]
    known = np.flatnonzero(frequency[: 1 << features.BITS] >= features.MIN_TEXTS)
    models = {kind: fitted.model for kind, fitted in members.items()}
    screener = Screener(examples.names, risk_labels, 0.0, models, *fit_pool(logits, labels), known)

    probabilities = screener.pool(list(logits))
    risk = probabilities[:, screener.is_risk].sum(1)
    by_label = [risk[labels == label] for label in np.flatnonzero(screener.is_risk)]
    # An easy corpus would allow a threshold so high that a text more likely at risk than not went unseen.
    threshold = min(0.5, *(recall_threshold(scores, recall) for scores in by_label))
    parts = {name: inside[unseen] & screener.is_risk[labels] for name, inside in examples.slices.items()}
    threshold = min(threshold, promised_threshold(risk, parts.values(), slice_recall(recall)))
    # Scores in two languages are not alike, and the lower threshold would flag far too much of the other.
    thresholds = {
        language: min(
            0.5,
            promised_threshold(
                risk, [spoken, *(spoken & (labels == at) for at in range(labels.max() + 1))], recall
            ),
            promised_threshold(risk, (spoken & inside for inside in parts.values()), slice_recall(recall)),
        )
        for (breakdown, language), spoken in parts.items()
        if breakdown == "language" and spoken.sum() >= texts_needed(recall)
    }
    judged = examples.is_validation[unseen]
    truth, probabilities = labels[judged], probabilities[judged]
    return Candidate(
        replace(screener, threshold=threshold, thresholds=thresholds if len(thresholds) > 1 else {}),
        float(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=1e-12)).mean()),
        macro_f1(confusion(truth, probabilities.argmax(1), len(examples.names))),
        min(map(len, by_label)),
    )


def choose(candidates: Sequence[Candidate], recall: float) -> Candidate:
    """The lowest log-loss, steadier than macro-F1 on few texts, among those that can promise the recall."""
    return min(candidates, key=lambda one: (one.threshold_texts < texts_needed(recall), one.log_loss))
