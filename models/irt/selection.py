"""Choose the model that the data can bear, and test it on students outside its fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from models.irt.baseline import baseline_log_likelihood, item_means
from models.irt.calibration import Calibration, calibrate
from models.irt.diagnostics import item_fit
from models.irt.free_parameters import Model
from models.irt.items import ItemParameters
from models.irt.scoring import estimate_abilities

# Answers to the median item, and from the median student, that each model needs.
NEEDS: dict[Model, tuple[int, int]] = {"3PL": (1000, 10), "2PL": (200, 3), "1PL": (100, 2)}
FOLDS = 5
# With this many students, those held out are not worth a second fit.
PLENTY, MAX_HELD_OUT = 25_000, 4_000
# An anchor is let go when its share correct is off by this much, and by this many errors.
DRIFT, DRIFT_ERRORS = 0.05, 3.3


@dataclass(frozen=True)
class ModelChoice:
    fit: Calibration
    reason: str
    is_shrunken: bool  # the fallback: a 1PL that leans on its priors, and need not beat the baseline
    held_out_gain: float  # log-likelihood an answer over the items' means; NaN if there was no test
    drift: np.ndarray  # (items,) anchors' observed less expected share correct; NaN for other items
    has_drifted: np.ndarray  # (items,)
    held: np.ndarray  # (items,) the anchors that were kept: those that drifted are let go, if they are few
    rejected: list[str]  # why each richer model gave way


def select(
    correct: np.ndarray,
    anchors: ItemParameters | None = None,
    *,
    model: Model | None = None,
    max_steps: int = 300,
) -> ModelChoice:
    """`correct` is int8 (students, items), its rows in an order that has nothing to do with the answers.

    `model` asks for one model. Like any other, it gives way to a simpler one if it fails its tests.
    """
    anchors = ItemParameters.unknown(correct.shape[1]) if anchors is None else anchors
    seen = correct >= 0
    answers, right = seen.sum(axis=0), (correct == 1).sum(axis=0)
    per_item, per_student = int(np.median(answers[answers > 0])), int(np.median(seen.sum(axis=1)))
    bearable: list[Model] = [
        name for name, need in NEEDS.items() if per_item >= need[0] and per_student >= need[1]
    ]
    reason = f"the median number of answers is {per_item:,} an item and {per_student:,} a student"
    if not np.median(np.minimum(right, answers - right)[answers > 0]):
        bearable, reason = [], "most items are right for everyone or for no one"

    def fit(name: Model, rows: np.ndarray = correct) -> Calibration:
        return calibrate(rows, name, anchors=anchors, max_steps=max_steps)

    kept = correct[MAX_HELD_OUT:] if len(correct) >= PLENTY else correct
    fitted = cache(lambda name: fit(name, kept))
    if model:
        bearable, reason = [model], "it was asked for"
    elif "2PL" in bearable and (anchors.c[anchors.known] > 0).any():
        # Beside anchors that allow for guessing, a 2PL reads lucky guesses as ability and lifts the scale.
        bearable = ["3PL", *(name for name in bearable if name != "3PL")]
        reason += "; the anchors allow for guessing"
    elif (
        "3PL" in bearable
        and fitted("3PL").log_likelihood - fitted("2PL").log_likelihood < answers.astype(bool).sum()
    ):
        bearable.remove("3PL")
        reason += "; guessing does not improve the fit (AIC)"
    rejected = []
    for name in bearable:
        if not (chosen := fitted(name)).converged:
            rejected.append(f"the {name} did not converge in {chosen.steps} steps")
            continue
        if (gain := _held_out_gain(correct, chosen, partial(fit, name))) > 0:
            break
        rejected.append(f"the {name} did not predict held-out students better than the items' means")
    else:
        chosen, gain = fit("1PL"), np.nan

    drift, released = np.full(len(anchors), np.nan), np.zeros(len(anchors), bool)
    size = np.zeros(len(anchors))
    while anchors.known.any():
        measured = item_fit(correct, chosen.params, chosen.grid(correct))
        drift = np.where(anchors.known, measured.deviation, drift)
        size = np.nan_to_num(np.abs(measured.deviation) / measured.deviation_se) * anchors.known
        size *= np.abs(measured.deviation) > DRIFT
        # Most of the anchors must stand, or there is no scale to hold.
        if size.max() < DRIFT_ERRORS or anchors.known.sum() <= 2 * (released.sum() + 1):
            break
        released[size.argmax()] = True
        anchors = anchors.where(~released)
        chosen = fit(chosen.model)
    has_drifted, held = released | (size >= DRIFT_ERRORS), anchors.known & chosen.params.known
    reason = "; ".join([reason, *rejected])
    return ModelChoice(chosen, reason, bool(np.isnan(gain)), gain, drift, has_drifted, held, rejected)


def gain_over_means(correct: np.ndarray, fit: Calibration, means: np.ndarray) -> np.ndarray:
    """(students,): log-likelihood under the fit, less that under each item's share correct alone."""
    baseline = baseline_log_likelihood(correct, means, fit.params.known)
    return estimate_abilities(correct, fit.params, fit.grid(correct)).log_likelihood - baseline


def _held_out_gain(
    correct: np.ndarray, fit: Calibration, refit: Callable[[np.ndarray], Calibration]
) -> float:
    """Cross-validation, which stops as soon as the gain is beyond doubt."""
    if len(correct) >= PLENTY:
        held_out = correct[:MAX_HELD_OUT]
        gain = gain_over_means(held_out, fit, item_means(correct[MAX_HELD_OUT:])).sum()
        return float(gain / (held_out >= 0).sum())
    if len(correct) < FOLDS:
        return np.nan
    gains, answers = np.zeros(0), 0
    for fold in range(FOLDS):
        out = np.arange(len(correct)) % FOLDS == fold
        training = correct[~out]
        gains = np.append(gains, gain_over_means(correct[out], refit(training), item_means(training)))
        answers += (correct[out] >= 0).sum()
        if len(gains) >= 100 and gains.mean() > 4 * gains.std() / np.sqrt(len(gains)):
            break
    return float(gains.sum() / answers)
