"""How far the scores under a scoring key are from the official ones."""

import numpy as np
import torch

from models.irt.items import ItemParameters, ScoringKey
from models.irt.likelihood import Scores, score_tables
from models.irt.posterior import ResponseMatrix
from models.irt.scales import ENEM_GRID, Scale

ROUNDING = 0.05  # points


class Residuals:
    """A scoring key tried on some students: how far it misses, and how that would change."""

    def __init__(self, scoring: ScoringKey, chosen: np.ndarray, official: np.ndarray, scale: Scale) -> None:
        self.scoring, self.chosen, self.official, self.scale = scoring, chosen, official, scale
        self.correct = scoring.mark(chosen)
        self.answers = ResponseMatrix(self.correct, torch.float64)
        blocks = [(b.weights, b.design.clone()) for b in self.answers.posteriors(scoring.params, ENEM_GRID)]
        weights, self.design = torch.cat([b[0] for b in blocks], 1), torch.cat([b[1] for b in blocks])
        points = self.answers.tensor(scale.slope * ENEM_GRID.theta + scale.intercept)
        score = points @ weights
        self.presented = (weights @ self.design).cpu().numpy()[:, self.answers.presented_column]
        # Points that a student's score gains for each unit of log-likelihood added at each ability.
        self.leverage = weights * (points[:, None] - score)
        self.miss = score.cpu().numpy() - official

    def under(self, scoring: ScoringKey) -> "Residuals":
        return Residuals(scoring, self.chosen, self.official, self.scale)

    @property
    def is_exact(self) -> bool:
        return bool(np.abs(self.miss).max() < 2 * ROUNDING)

    @property
    def width(self) -> float:
        """The size past which a miss is discounted, so that a stray booklet cannot bend the fit."""
        return 4 * max(float(np.median(np.abs(self.miss))), ROUNDING / 2)

    def loss(self, width: float) -> float:
        """For judging a change: it grows only as the log of a large miss."""
        return float(np.log1p((self.miss / width) ** 2).sum())

    def distance(self, width: float) -> float:
        """For fitting: it grows as a large miss does, so the few students who fix a hard item still pull."""
        return float((np.hypot(1, self.miss / width) - 1).sum())

    def weights(self) -> np.ndarray:
        return 1 / np.hypot(1, self.miss / self.width)

    def jacobian(self) -> np.ndarray:
        """(students, 3, items): points for a unit of each item's slope, intercept and logit of c."""
        return Scores(self.answers, self.scoring.params, ENEM_GRID)(self.leverage, self.design).cpu().numpy()

    def share_gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's expected less observed share correct, (items,), and its derivatives, (3, items)."""
        params, students = self.scoring.params, self.presented.sum(axis=0) + 1e-9
        expected = self.presented * params.probability(ENEM_GRID.theta)
        derivatives = (expected * score_tables(params, ENEM_GRID.theta)[0]).sum(axis=1)
        return (expected.sum(axis=0) - (self.correct == 1).sum(axis=0)) / students, derivatives / students

    def effects(self, params: ItemParameters) -> tuple[np.ndarray, np.ndarray]:
        """To first order, the points that a right and a wrong answer bring: each (students, curves)."""
        leverage = self.leverage.cpu().numpy().T
        right, wrong = params.log_probabilities(ENEM_GRID.theta)
        return leverage @ right, leverage @ wrong

    def cost_of_changes(self, pool: ItemParameters, options: int) -> np.ndarray:
        """(options, items, pool): how the squared misses change if an item takes that key and curve."""
        weights, miss = self.weights()[:, None], self.miss[:, None]
        rest = miss - np.where(self.correct == 1, *self.effects(self.scoring.params))

        def cost(who: np.ndarray, effect: np.ndarray) -> np.ndarray:
            who = who * weights
            return (
                (who * (rest**2 - miss**2)).sum(axis=0)[:, None]
                + 2 * (who * rest).T @ effect
                + who.T @ effect**2
            )

        right, wrong = self.effects(pool)
        chose = (self.chosen == key for key in range(options))
        return cost(self.chosen >= 0, wrong) + np.stack(
            [cost(who, right) - cost(who, wrong) for who in chose]
        )


def differs(one: ScoringKey, other: ScoringKey) -> np.ndarray:
    """(items,): where two rules have another curve or key."""
    same = np.isclose(one.params.rows(), other.params.rows(), rtol=0, atol=0, equal_nan=True).all(axis=1)
    return ~same | (one.key != other.key)
