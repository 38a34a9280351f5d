"""Infer, from official scores, which curves and keys made them.

A published score is an equation, EAP(answers) = θ, that holds to a rounding. A few hundred of them fix
every curve of a test, and a few dozen tell one small change from another.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from models.irt.items import ItemParameters, ScoringKey
from models.score_audit.fitting import centre, fit_params
from models.score_audit.residuals import ROUNDING, Residuals, differs

# An item is changed only on the word of this many students, and given a new curve only on that of more.
MIN_FOR_A_CHANGE, MIN_FOR_A_FIT = 5, 150
# The best of thousands of idle changes gains about 20 students' worth of loss.
BEYOND_CHANCE = 25
MAX_NEW_CURVES = 10
# Starting points for a test whose own curves are missing.
TYPICAL = ItemParameters.from_rows(list(product((1.0, 2.0, 3.0), np.arange(-1, 3.6, 0.5), (0.1, 0.2, 0.3))))
RESTARTS = ItemParameters.from_rows([(2.0, b, 0.2) for b in (0.5, 2.0, 3.0)])


def infer_scoring_key(start: Residuals, pool: ItemParameters, options: int) -> ScoringKey:
    """The rule that best explains the scores. `pool` holds the published curves, and keys are below
    `options`. The caller must try the result on other students."""
    pool = ItemParameters.from_rows(np.vstack([np.unique(pool[pool.known].rows(), axis=0), [[np.nan] * 3]]))
    simple = _change_one_by_one(start, pool, options, max_changes=8)
    free = np.flatnonzero((start.chosen >= 0).sum(axis=0) >= MIN_FOR_A_FIT)
    is_explained = (np.abs(simple.miss) < 2 * ROUNDING).mean() >= 0.998
    if is_explained or len(start.miss) < 5 * len(free) or not len(free):
        return _undo_needless(simple, start.scoring).scoring
    residuals = start.under(_first_guess(start, pool, options, free))
    for _ in range(12):
        fitted = fit_params(residuals, free)
        residuals = _change_one_by_one(fitted, pool, options, max_changes=8)
        if residuals is fitted:
            residuals = _restart_an_item(fitted, options, free)
        if residuals is fitted:
            break
    if np.median(np.abs(residuals.miss)) < 2 * ROUNDING:
        residuals = _settle(*_prefer_published(residuals, pool, options, free), pool)
    return _undo_needless(residuals, start.scoring).scoring


def _change_one_by_one(
    residuals: Residuals, pool: ItemParameters, options: int, max_changes: int
) -> Residuals:
    """Greedily give one item another curve, key or both, while that explains much of the miss."""
    seen = (residuals.chosen >= 0).sum(axis=0) >= MIN_FOR_A_CHANGE
    for _ in range(max_changes):
        if residuals.is_exact or not seen.any():
            break
        costs = residuals.cost_of_changes(pool, options)
        costs[:, ~seen] = np.inf
        costs[1:, :, -1] = np.inf  # An item that is left out needs no key.
        tried = []
        for key, item, curve in zip(*np.unravel_index(costs.argsort(None)[:6], costs.shape), strict=True):
            key = key if pool.known[curve] else residuals.scoring.key[item]
            tried.append(residuals.under(residuals.scoring.with_item(item, key, pool.rows()[curve])))
        width = residuals.width
        best = min(tried, key=lambda each: each.loss(width))
        if best.loss(width) > (1 - min(BEYOND_CHANCE / len(residuals.miss), 0.2)) * residuals.loss(width):
            break
        residuals = best
    return residuals


def _first_guess(residuals: Residuals, pool: ItemParameters, options: int, free: np.ndarray) -> ScoringKey:
    """Keys by regressing the scores on the options, then each item's likeliest curve."""
    chosen, theta = residuals.chosen[:, free], residuals.scale.theta(residuals.official)
    design = (chosen[..., None] == np.arange(options)).reshape(len(theta), -1).astype(np.float64)
    design -= design.mean(axis=0)
    inverse = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    worth = inverse @ design.T @ (theta - theta.mean())
    noise = np.std(theta - design @ worth) * np.sqrt(len(theta) / max(len(theta) - design.shape[1], 1))
    base = np.arange(len(free)) * options
    best, given = base + worth.reshape(-1, options).argmax(axis=1), base + residuals.scoring.key[free].clip(0)
    error = noise * np.sqrt(inverse[best, best] + inverse[given, given] - 2 * inverse[best, given])
    keys = residuals.scoring.key.copy()
    refuted = worth[best] - worth[given] > 3 * error
    # When many keys are refuted, the booklet's order is wrong and none of them deserves trust.
    keys[free] = np.where(refuted | (refuted.mean() > 0.2), best, given) - base

    scoring = replace(residuals.scoring, key=keys)
    candidates = ItemParameters.from_rows(np.vstack([pool[pool.known].rows(), TYPICAL.rows()]))
    right, wrong = candidates.log_probabilities(theta)
    marked = scoring.mark(residuals.chosen)[:, free].T
    return scoring.with_params(
        free, candidates.rows()[((marked == 1) @ right + (marked == 0) @ wrong).argmax(1)]
    )


def _restart_an_item(residuals: Residuals, options: int, free: np.ndarray) -> Residuals:
    """A hard item under a wrong key fades out, and the others bend to cover for it. Find the option that
    best explains what they cannot, and fit again with that as its item's key."""
    if residuals.is_exact:
        return residuals
    root, width = np.sqrt(residuals.weights())[:, None], residuals.width
    chose = residuals.chosen[:, free, None] == np.arange(options)
    worth = np.subtract(*residuals.effects(RESTARTS))
    effects = (chose[..., None] * worth[:, None, None, :]).reshape(len(root), -1) * root
    covered = np.linalg.qr(residuals.jacobian()[:, :, free].reshape(len(root), -1) * root).Q
    effects -= covered @ (covered.T @ effects)
    promise = -(residuals.miss * root[:, 0]) @ effects / (np.linalg.norm(effects, axis=0) + 1e-9)
    best = np.unravel_index(np.argsort(-promise)[:3], (len(free), options, len(RESTARTS)))
    for item, key, curve in zip(*best, strict=True):
        scoring = residuals.scoring.with_item(free[item], key, RESTARTS.rows()[curve])
        tried = fit_params(residuals.under(scoring), free, max_steps=30)
        if tried.loss(width) < 0.9 * residuals.loss(width):
            return tried
    return residuals


def _prefer_published(
    fitted: Residuals, pool: ItemParameters, options: int, free: np.ndarray
) -> tuple[Residuals, np.ndarray]:
    """Give every item the published curve nearest to its fitted one, or none. Then fit again, one at a
    time, only the items that the scores cannot do without. If there are many, the free fit stands.
    Also returns the items that are left with a fitted curve."""
    width, students = fitted.width, len(fitted.miss)
    # Giving up a fitted parameter costs about one student's worth of loss; allow twice that.
    allowed = fitted.loss(width) * (1 + 6 * len(free) / students)
    residuals = fitted.under(fitted.scoring.with_params(free, _nearest(fitted, pool)[free]))
    own = free[:0]
    while True:
        residuals = _change_one_by_one(residuals, pool, options, max_changes=8)
        if residuals.loss(width) <= allowed and (residuals.is_exact or not fitted.is_exact):
            return residuals, own
        if len(own) == min(MAX_NEW_CURVES, len(free), len(pool) - 1):
            return fitted, free
        others = np.setdiff1d(free, own)
        hopeful = others[np.argsort(-_gain_if_freed(residuals, fitted)[others])[:2]]
        tried = {}
        for item in hopeful:
            freed = residuals.scoring.with_params(item, fitted.scoring.params.rows()[item])
            tried[item] = fit_params(residuals.under(freed), np.append(own, item), max_steps=20)
        item = min(tried, key=lambda item: tried[item].distance(width))
        residuals, own = tried[item], np.append(own, item)


def _settle(residuals: Residuals, own: np.ndarray, pool: ItemParameters) -> Residuals:
    """Trade each fitted curve for the nearest published one, or for none, if the scores cannot tell."""
    width = residuals.width
    for item, row in zip(own, _nearest(residuals, pool)[own], strict=True):
        traded = residuals.under(residuals.scoring.with_params(item, row))
        if np.abs(traded.miss).mean() < 10 * ROUNDING:
            traded = fit_params(traded, own[own != item], max_steps=10)
            if traded.loss(width) <= residuals.loss(width) * (1 + BEYOND_CHANCE / len(residuals.miss)):
                residuals, own = traded, own[own != item]
    return centre(residuals, own) if len(own) and residuals.is_exact else residuals


def _nearest(residuals: Residuals, pool: ItemParameters) -> np.ndarray:
    """(items, 3): the curve of the pool under which a right answer is worth most nearly the same points."""
    worth, offered = (np.subtract(*residuals.effects(params)) for params in (residuals.scoring.params, pool))
    seen = residuals.correct >= 0
    return pool.rows()[(seen.T @ offered**2 - 2 * (seen * worth).T @ offered).argmin(axis=1)]


def _gain_if_freed(residuals: Residuals, fitted: Residuals) -> np.ndarray:
    """(items,): how much of the misses a small change to each item's fitted curve would explain."""
    jacobian = fitted.jacobian().transpose(2, 1, 0)
    weighted = jacobian * residuals.weights()
    gradient = weighted @ residuals.miss
    return np.vecdot(gradient, np.matvec(np.linalg.pinv(weighted @ jacobian.mT, hermitian=True), gradient))


def _undo_needless(residuals: Residuals, published: ScoringKey) -> Residuals:
    """Take back each change that the scores do not call for, so that those reported are real."""
    width = residuals.width
    allowed = residuals.loss(width) * (1 + 9 / len(residuals.miss))
    left_out = ~residuals.scoring.params.known
    residuals = residuals.under(
        replace(residuals.scoring, key=np.where(left_out, published.key, residuals.scoring.key))
    )
    for item in np.flatnonzero(differs(residuals.scoring, published)).tolist():
        tried = residuals.under(
            residuals.scoring.with_item(item, published.key[item], published.params.rows()[item])
        )
        if tried.loss(width) <= allowed:
            residuals = tried
    return residuals
