"""Which booklet an answer sheet belongs to: under the wrong key, all answers look like guesses."""

import numpy as np

from models.irt.items import ScoringKey
from models.irt.scoring import estimate_abilities

# A sheet is refused when another booklet makes it this much likelier, in natural logs: 3,000 times.
FAR_BETTER = 8.0
# Weak pupils' sheets fit no colour much better than another. When this many of the others are under the
# wrong one, theirs cannot be trusted either.
MANY_SHARE, MANY = 0.15, 3


def sheet_evidence(chosen: np.ndarray, scoring: ScoringKey, options: int = 5) -> np.ndarray:
    """(students,): the log of how much likelier the marks are under the rule than as random guesses.

    `chosen` is (students, places) in printed order. Blanks, from `options` up, say nothing of the colour.
    """
    correct = scoring.mark(np.where((chosen < options) & scoring.params.known, chosen, -1))
    wrong, marked = (correct == 0).sum(axis=1), (correct >= 0).sum(axis=1)
    likelihood = estimate_abilities(correct, scoring.params).log_likelihood
    return likelihood - wrong * np.log(options - 1) + marked * np.log(options)


def stray_sheets(evidence: np.ndarray) -> np.ndarray:
    """(students,): the booklet that fits each sheet far better than the named one, or else 0.

    `evidence` is (booklets, students), with the named booklet first.
    """
    odds = _allowing_guessers(evidence, 0.5)
    return np.where((odds - odds[0]).max(axis=0) > FAR_BETTER, odds.argmax(axis=0), 0)


def rival_of_class(evidence: np.ndarray) -> int:
    """The booklet that fits all the sheets together, or many of them, far better than the named one, or 0."""
    odds = _allowing_guessers(evidence, 0.5)
    # No sheet or two can speak for a class, and a rival must explain the marks better than chance does.
    together = np.minimum(odds - odds[0], FAR_BETTER / 2).sum(axis=1)
    together[_allowing_guessers(evidence, 0.9).sum(axis=1) < FAR_BETTER / 2] = 0
    if together.max() > FAR_BETTER:
        return int(together.argmax())
    strays = np.bincount(stray_sheets(evidence), minlength=len(evidence) + 1)[1:]
    return int(strays.argmax()) + 1 if strays.sum() >= max(MANY, MANY_SHARE * evidence.shape[1]) else 0


def _allowing_guessers(evidence: np.ndarray, share: float) -> np.ndarray:
    """The evidence, if this share of pupils mark at random whatever their booklet."""
    return np.logaddexp(evidence + np.log1p(-share), np.log(share))
