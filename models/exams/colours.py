"""Which booklet an answer sheet belongs to: under the wrong key, all answers look like guesses."""

import numpy as np

from models.exams.scoring import estimate_abilities
from models.exams.trial import Rule

# A sheet is refused when another booklet makes it this much likelier, in natural logs: 3,000 times.
FAR_BETTER = 8.0


def sheet_evidence(chosen: np.ndarray, rule: Rule, options: int = 5) -> np.ndarray:
    """(students,): the log of how much likelier the marks are under the rule than as random guesses.

    `chosen` is (students, places) in printed order. Blanks, from `options` up, say nothing of the colour.
    """
    correct = rule.mark(np.where((chosen < options) & rule.curves.known, chosen, -1))
    wrong, marked = (correct == 0).sum(axis=1), (correct >= 0).sum(axis=1)
    likelihood = estimate_abilities(correct, rule.curves).log_likelihood
    return likelihood - wrong * np.log(options - 1) + marked * np.log(options)
