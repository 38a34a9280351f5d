"""A screener's figures on held-out texts, each with a 95% interval."""

import numpy as np

from models.conditions.screener import Screening
from models.estimates import Estimate, share_estimate

RESAMPLES, BINS = 400, 10


def confusion(
    truth: np.ndarray, predicted: np.ndarray, labels: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """(true label, predicted label) counts."""
    return np.bincount(truth * labels + predicted, weights, labels**2).reshape(labels, labels)


def f1_by_label(counts: np.ndarray) -> np.ndarray:
    return 2 * counts.diagonal() / (counts.sum(0) + counts.sum(1)).clip(min=1)


def macro_f1(counts: np.ndarray) -> float:
    """Over the labels that occur among these texts."""
    return float(f1_by_label(counts)[counts.sum(1) > 0].mean())


def calibration_error(confidence: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between the top label's probability and its accuracy, over equal bins of probability."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - is_right))).sum() / weights.sum())


def overall(
    screening: Screening, truth: np.ndarray, groups: np.ndarray, is_risk: np.ndarray
) -> dict[str, Estimate]:
    """Label figures take the top label of every text. Flag figures count abstentions as flags."""
    predicted, confidence = screening.probabilities.argmax(1), screening.probabilities.max(1)
    group = np.unique(groups, return_inverse=True)[1]
    count = group.max() + 1

    def figures(weights: np.ndarray) -> tuple[float, ...]:
        counts = confusion(truth, predicted, len(is_risk), weights)
        commonest = confusion(truth, np.full_like(truth, counts.sum(1).argmax()), len(is_risk), weights)
        error = calibration_error(confidence, predicted == truth, weights)
        return counts.trace() / counts.sum(), macro_f1(counts), macro_f1(commonest), error

    # Whole groups are drawn, since their texts are right or wrong together.
    random = np.random.default_rng(0)
    draws = [
        figures(np.bincount(random.integers(count, size=count), minlength=count)[group])
        for _ in range(RESAMPLES)
    ]
    rows = np.column_stack([figures(np.ones(len(truth))), *np.quantile(draws, [0.025, 0.975], axis=0)])
    names = ("accuracy", "macro_f1", "baseline_macro_f1", "calibration_error")
    hits = {
        "risk_recall": screening.needs_review[is_risk[truth]],
        "others_flagged": screening.needs_review[~is_risk[truth]],
        "abstained": screening.abstain_reason != "",
    }
    estimates = {
        name: (value, low, high) for name, (value, low, high) in zip(names, rows.tolist(), strict=True)
    }
    return estimates | {name: share_estimate(found) for name, found in hits.items() if len(found)}


def of_label(screening: Screening, truth: np.ndarray, label: int) -> dict[str, Estimate]:
    is_true, is_named = truth == label, screening.probabilities.argmax(1) == label
    hits = {
        "precision": is_true[is_named],
        "recall": is_named[is_true],
        "flagged": screening.needs_review[is_true],
    }
    estimates = {name: share_estimate(found) for name, found in hits.items() if len(found)}
    if is_true.any():
        # F1 is 2J / (1 + J) of the share J on which truth and model agree, so J's interval carries over.
        value, low, high = (2 * j / (1 + j) for j in share_estimate((is_true & is_named)[is_true | is_named]))
        estimates["f1"] = value, low, high
    return estimates
