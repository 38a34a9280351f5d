"""Audit one sitting of one area against its official scores, and repair the booklets that differ."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.irt.items import ItemParameters, ScoringKey
from models.irt.scales import REPRODUCED, Scale, agrees
from models.irt.scoring import estimate_abilities
from models.score_audit.inference import infer_scoring_key
from models.score_audit.residuals import Residuals

FLAWLESS = 0.9995  # A better scoring key is sought for a booklet that reproduces less than this share.
FOLDS, MIN_HELD_OUT, MAX_FITTED = 3, 5, 2000
# Held-out scores that a repair must put right: one odd sheet is no reason to change a curve.
MIN_GAINED = 3


@dataclass(frozen=True)
class ScoredSheets:
    """Answer sheets with official scores, none blank, in an order that has nothing to do with them."""

    chosen: np.ndarray  # (students, items) int8 option, -1 not presented
    booklet: np.ndarray  # (students,)
    official: np.ndarray  # (students,)


@dataclass(frozen=True)
class BookletAudit:
    """What the audit found for one booklet."""

    scoring: ScoringKey  # the published one, unless a repair was accepted
    students: int
    share_as_published: float
    error_as_published: float  # mean absolute, in points
    share: float  # reproduced by `scoring`
    held_out: int = 0  # students outside the fit on whom the repair was accepted
    held_out_share: float = np.nan

    @property
    def is_reproduced(self) -> bool:
        return self.share >= REPRODUCED


@dataclass(frozen=True)
class _Repair:
    scoring: ScoringKey
    fitted: np.ndarray  # the rows that it was inferred from
    agrees: np.ndarray  # (students,)


def audit(
    sheets: ScoredSheets, published: ScoringKey, pool: ItemParameters, scale: Scale, options: int = 5
) -> dict[int, BookletAudit]:
    """A finding for each booklet. `pool` holds every curve published for the area in that year.

    The failing booklets are first repaired together, since a fault of the item file touches them all.
    Each that still fails is then tried alone, starting from what the others showed.
    """

    def scores(scoring: ScoringKey) -> np.ndarray:
        return scale.score(estimate_abilities(scoring.mark(sheets.chosen), scoring.params).theta)

    members = {int(code): np.flatnonzero(sheets.booklet == code) for code in np.unique(sheets.booklet)}
    as_published = scores(published)
    findings = {}
    for code, rows in members.items():
        share = float(agrees(as_published[rows], sheets.official[rows]).mean())
        error = float(np.abs(as_published[rows] - sheets.official[rows]).mean())
        findings[code] = BookletAudit(published, len(rows), share, error, share)

    def failing() -> list[int]:
        codes = [code for code, finding in findings.items() if finding.share < FLAWLESS]
        return sorted(codes, key=lambda code: -findings[code].students)

    def search(codes: list[int], start: ScoringKey) -> _Repair | None:
        """The best of a few fits. Each holds other students out, and takes in those whom the last missed."""
        best = None
        for turn in range(FOLDS):
            rows = np.flatnonzero(np.isin(sheets.booklet, codes))
            if len(rows) < 2 * MIN_HELD_OUT:
                break
            free = rows[np.arange(len(rows)) % FOLDS != turn][: len(rows) - MIN_HELD_OUT]
            fitted = _most_telling(free, sheets.official, None if best is None else ~best.agrees)
            scoring = infer_scoring_key(
                Residuals(start, sheets.chosen[fitted], sheets.official[fitted], scale), pool, options
            )
            now = agrees(scores(scoring), sheets.official)
            if best is None or now[rows].sum() > best.agrees[rows].sum():
                best = _Repair(scoring, fitted, now)
            # A booklet with a fault of its own would only blur the next fit.
            codes = [code for code in codes if best.agrees[members[code]].mean() > 0.5] or codes
            is_hopeless = len(codes) == 1 and turn > 0 and best.agrees[rows].mean() < 0.5
            if is_hopeless or best.agrees[np.isin(sheets.booklet, codes)].all():
                break
        return best

    def attempt(codes: list[int], start: ScoringKey) -> ScoringKey:
        if (found := search(codes, start)) is None:
            return start
        shares = {code: float(found.agrees[members[code]].mean()) for code in failing()}
        mended = [
            code for code, share in shares.items() if share >= REPRODUCED and share > findings[code].share
        ]
        held_out = np.setdiff1d(np.flatnonzero(np.isin(sheets.booklet, mended)), found.fitted)
        gained = (found.agrees & ~agrees(as_published, sheets.official))[held_out].sum()
        if len(held_out) < MIN_HELD_OUT or gained < MIN_GAINED:
            return start
        if (tested := float(found.agrees[held_out].mean())) < REPRODUCED:
            return start
        repair = partial(replace, scoring=found.scoring, held_out=len(held_out), held_out_share=tested)
        for code in mended:
            findings[code] = repair(findings[code], share=shares[code])
        return found.scoring

    together = failing()
    common = attempt(together, published)
    for code in failing():
        if not findings[code].is_reproduced and together != [code]:
            scoring = attempt([code], common)
            common = scoring if common is published else common
    return findings


def _most_telling(rows: np.ndarray, official: np.ndarray, missed: np.ndarray | None) -> np.ndarray:
    """At most MAX_FITTED of the rows. Only the best students say anything of the hardest items."""
    highest = rows[np.argsort(-official[rows], kind="stable")[: MAX_FITTED // 5]]
    wanted = np.isin(rows, highest)
    if missed is not None:
        wanted |= missed[rows] & (np.cumsum(missed[rows]) <= MAX_FITTED // 5)
    return np.sort(rows[np.argsort(~wanted, kind="stable")[:MAX_FITTED]])
