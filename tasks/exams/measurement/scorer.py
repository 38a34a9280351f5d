"""From answer sheets to scores: the one path behind marts.student_scores and MLflow's `predict`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.irt.items import mark
from models.irt.scales import agrees
from models.irt.scoring import estimate_abilities
from tasks.exams.measurement.model import IrtModel, as_letters, scoring_key
from warehouse.schema.exams.scores import STATUSES

STATUS = {name: np.int8(code) for code, name in enumerate(STATUSES)}


class AreaScores(NamedTuple):
    """Arrays are (students,). Figures are in tenths, and NaN where there is none."""

    status: np.ndarray
    tenths: np.ndarray  # where our score is withheld, the official one
    se_tenths: np.ndarray
    fit_tenths: np.ndarray
    is_reproduced: np.ndarray
    is_unscored: np.ndarray


class AreaScorer:
    def __init__(
        self, model: IrtModel, area: str, ids: np.ndarray, booklets: Sequence[tuple[int, str | None]]
    ) -> None:
        """Sheets name their items by place in `ids`, and their code and language by place in `booklets`."""
        self.kind, self.scale, self.params = model.kind, model.scales[area], model.params(ids)
        self.item_status = np.array([STATUS[row["standing"]] for row in model.rows(ids)])
        audit = {(row["booklet_code"], row["language"]): row for row in model.booklets if row["area"] == area}
        rows = [audit.get(booklet, {}) for booklet in booklets]
        self.is_unsound = np.array([*(not row.get("is_sound", True) for row in rows), False])
        # The booklets that have parameters or keys of their own.
        self.own_scoring = {
            index: scoring_key([model.items[item_id] | row["items"].get(item_id, {}) for item_id in ids])
            for index, row in enumerate(rows)
            if row.get("items")
        }

    def score(
        self,
        items: np.ndarray,
        correct: np.ndarray,
        chosen: np.ndarray | None,
        booklet: np.ndarray,
        official: np.ndarray,
        blank: np.ndarray,
        refused: np.ndarray | None = None,
    ) -> AreaScores:
        """The arguments are one area's of a `Block`, and `refused` is the status of a sheet that must not be
        scored, or -1. Where a booklet has keys of its own, `correct` is marked again in place."""
        abilities = estimate_abilities(correct, self.params[items], self.scale.grid)
        theta, se, fit = abilities.theta, abilities.se, abilities.person_fit
        for index, scoring in self.own_scoring.items():
            if (rows := np.flatnonzero(booklet == index)).size and chosen is not None:
                marked = mark(as_letters(chosen[rows]), scoring.key[items])
                correct[rows] = np.where(marked < 0, correct[rows], marked)
                own = estimate_abilities(correct[rows], scoring.params[items], self.scale.grid)
                theta[rows], se[rows], fit[rows] = own.theta, own.se, own.person_fit
        score = self.scale.scale.score(theta)

        status, is_reproduced = self._worst_status(items, correct), agrees(score, official)
        from_inep = (status != STATUS["calibrated"]) & (status != STATUS["shrunken"])
        status[(self.is_unsound[booklet] | ~np.isnan(official)) & from_inep] = STATUS["withheld"]
        status[is_reproduced & from_inep] = STATUS["reproduced"]
        if refused is not None:
            status[refused >= 0] = refused[refused >= 0]
        # A blank sheet gets a marker and not an ability: zero, or before 2014 the lowest score of the year.
        status[blank] = STATUS["blank"]
        is_unscored = (status == STATUS["withheld"]) | (status == STATUS["wrong colour"])
        score[is_unscored] = official[is_unscored]
        score[blank] = np.nan if self.kind == "own" else np.nan_to_num(official[blank])

        se, fit = np.rint(se * (10 * self.scale.slope)).clip(1), np.rint(fit * 10).clip(-999, 999)
        se[is_unscored | blank] = fit[is_unscored | blank] = np.nan
        return AreaScores(status, np.rint(score * 10), se, fit, is_reproduced, is_unscored)

    def _worst_status(self, items: np.ndarray, correct: np.ndarray) -> np.ndarray:
        """(students,): that of the worst item presented to each."""
        statuses = self.item_status[items]
        status = np.full(len(correct), statuses.min(), np.int8)
        for worse in np.unique(statuses)[1:]:
            status[correct[:, statuses == worse].max(axis=1) >= 0] = worse
        return status
