"""Infer, from official scores, which curves and keys made them.

A published score is an equation, EAP(answers) = θ, that holds to a rounding. A few hundred of them fix
every curve of a test, and a few dozen tell one small change from another.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from models.exams.curves import ItemCurves
from models.exams.score_fitting import centre, fit_curves
from models.exams.trial import ROUNDING, Rule, Trial, differs

# An item is changed only on the word of this many students, and given a new curve only on that of more.
FEWEST_FOR_A_CHANGE, FEWEST_FOR_A_FIT = 5, 150
# The best of thousands of idle changes gains about 20 students' worth of loss.
BEYOND_CHANCE = 25
MOST_NEW_CURVES = 10
# Starting points for a test whose own curves are missing.
TYPICAL = ItemCurves.from_rows(list(product((1.0, 2.0, 3.0), np.arange(-1, 3.6, 0.5), (0.1, 0.2, 0.3))))
RESTARTS = ItemCurves.from_rows([(2.0, b, 0.2) for b in (0.5, 2.0, 3.0)])


def infer_rule(start: Trial, pool: ItemCurves, options: int) -> Rule:
    """The rule that best explains the scores. `pool` holds the published curves, and keys are below
    `options`. The caller must try the result on other students."""
    pool = ItemCurves.from_rows(np.vstack([np.unique(pool[pool.known].rows(), axis=0), [[np.nan] * 3]]))
    simple = _change_one_by_one(start, pool, options, most=8)
    free = np.flatnonzero((start.chosen >= 0).sum(axis=0) >= FEWEST_FOR_A_FIT)
    if (
        (np.abs(simple.miss) < 2 * ROUNDING).mean() >= 0.998
        or len(start.miss) < 5 * len(free)
        or not len(free)
    ):
        return _undo_needless(simple, start.rule).rule
    trial = start.under(_first_guess(start, pool, options, free))
    for _ in range(12):
        fitted = fit_curves(trial, free)
        trial = _change_one_by_one(fitted, pool, options, most=8)
        if trial is fitted:
            trial = _restart_an_item(fitted, options, free)
        if trial is fitted:
            break
    if np.median(np.abs(trial.miss)) < 2 * ROUNDING:
        trial = _settle(*_prefer_published(trial, pool, options, free), pool)
    return _undo_needless(trial, start.rule).rule


def _change_one_by_one(trial: Trial, pool: ItemCurves, options: int, most: int) -> Trial:
    """Greedily give one item another curve, key or both, while that explains much of the miss."""
    seen = (trial.chosen >= 0).sum(axis=0) >= FEWEST_FOR_A_CHANGE
    for _ in range(most):
        if trial.is_exact or not seen.any():
            break
        costs = trial.cost_of_changes(pool, options)
        costs[:, ~seen] = np.inf
        costs[1:, :, -1] = np.inf  # An item that is left out needs no key.
        tried = []
        for key, item, curve in zip(*np.unravel_index(costs.argsort(None)[:6], costs.shape), strict=True):
            key = key if pool.known[curve] else trial.rule.key[item]
            tried.append(trial.under(trial.rule.with_item(item, key, pool.rows()[curve])))
        width = trial.width
        best = min(tried, key=lambda each: each.loss(width))
        if best.loss(width) > (1 - min(BEYOND_CHANCE / len(trial.miss), 0.2)) * trial.loss(width):
            break
        trial = best
    return trial


def _first_guess(trial: Trial, pool: ItemCurves, options: int, free: np.ndarray) -> Rule:
    """Keys by regressing the scores on the options, then each item's likeliest curve."""
    chosen, theta = trial.chosen[:, free], trial.scale.theta(trial.official)
    design = (chosen[..., None] == np.arange(options)).reshape(len(theta), -1).astype(np.float64)
    design -= design.mean(axis=0)
    inverse = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    worth = inverse @ design.T @ (theta - theta.mean())
    noise = np.std(theta - design @ worth) * np.sqrt(len(theta) / max(len(theta) - design.shape[1], 1))
    base = np.arange(len(free)) * options
    best, given = base + worth.reshape(-1, options).argmax(axis=1), base + trial.rule.key[free].clip(0)
    error = noise * np.sqrt(inverse[best, best] + inverse[given, given] - 2 * inverse[best, given])
    keys = trial.rule.key.copy()
    refuted = worth[best] - worth[given] > 3 * error
    # When many keys are refuted, the booklet's order is wrong and none of them deserves trust.
    keys[free] = np.where(refuted | (refuted.mean() > 0.2), best, given) - base

    rule = replace(trial.rule, key=keys)
    candidates = ItemCurves.from_rows(np.vstack([pool[pool.known].rows(), TYPICAL.rows()]))
    right, wrong = candidates.log_probabilities(theta)
    marked = rule.mark(trial.chosen)[:, free].T
    return rule.with_curves(
        free, candidates.rows()[((marked == 1) @ right + (marked == 0) @ wrong).argmax(1)]
    )


def _restart_an_item(trial: Trial, options: int, free: np.ndarray) -> Trial:
    """A hard item under a wrong key fades out, and the others bend to cover for it. Find the option that
    best explains what they cannot, and fit again with that as its item's key."""
    if trial.is_exact:
        return trial
    root, width = np.sqrt(trial.weights())[:, None], trial.width
    chose = trial.chosen[:, free, None] == np.arange(options)
    worth = np.subtract(*trial.effects(RESTARTS))
    effects = (chose[..., None] * worth[:, None, None, :]).reshape(len(root), -1) * root
    covered = np.linalg.qr(trial.jacobian()[:, :, free].reshape(len(root), -1) * root).Q
    effects -= covered @ (covered.T @ effects)
    promise = -(trial.miss * root[:, 0]) @ effects / (np.linalg.norm(effects, axis=0) + 1e-9)
    best = np.unravel_index(np.argsort(-promise)[:3], (len(free), options, len(RESTARTS)))
    for item, key, curve in zip(*best, strict=True):
        rule = trial.rule.with_item(free[item], key, RESTARTS.rows()[curve])
        tried = fit_curves(trial.under(rule), free, most_steps=30)
        if tried.loss(width) < 0.9 * trial.loss(width):
            return tried
    return trial


def _prefer_published(
    fitted: Trial, pool: ItemCurves, options: int, free: np.ndarray
) -> tuple[Trial, np.ndarray]:
    """Give every item the published curve nearest to its fitted one, or none. Then fit again, one at a
    time, only the items that the scores cannot do without. If there are many, the free fit stands.
    Also returns the items that are left with a fitted curve."""
    width, students = fitted.width, len(fitted.miss)
    # Giving up a fitted parameter costs about one student's worth of loss; allow twice that.
    allowed = fitted.loss(width) * (1 + 6 * len(free) / students)
    trial = fitted.under(fitted.rule.with_curves(free, _nearest(fitted, pool)[free]))
    own = free[:0]
    while True:
        trial = _change_one_by_one(trial, pool, options, most=8)
        if trial.loss(width) <= allowed and (trial.is_exact or not fitted.is_exact):
            return trial, own
        if len(own) == min(MOST_NEW_CURVES, len(free), len(pool) - 1):
            return fitted, free
        others = np.setdiff1d(free, own)
        hopeful = others[np.argsort(-_gain_if_freed(trial, fitted)[others])[:2]]
        tried = {
            item: fit_curves(
                trial.under(trial.rule.with_curves(item, fitted.rule.curves.rows()[item])),
                np.append(own, item),
                20,
            )
            for item in hopeful
        }
        item = min(tried, key=lambda item: tried[item].distance(width))
        trial, own = tried[item], np.append(own, item)


def _settle(trial: Trial, own: np.ndarray, pool: ItemCurves) -> Trial:
    """Trade each fitted curve for the nearest published one, or for none, if the scores cannot tell."""
    width = trial.width
    for item, row in zip(own, _nearest(trial, pool)[own], strict=True):
        traded = trial.under(trial.rule.with_curves(item, row))
        if np.abs(traded.miss).mean() < 10 * ROUNDING:
            traded = fit_curves(traded, own[own != item], most_steps=10)
            if traded.loss(width) <= trial.loss(width) * (1 + BEYOND_CHANCE / len(trial.miss)):
                trial, own = traded, own[own != item]
    return centre(trial, own) if len(own) and trial.is_exact else trial


def _nearest(trial: Trial, pool: ItemCurves) -> np.ndarray:
    """(items, 3): the curve of the pool under which a right answer is worth most nearly the same points."""
    worth, offered = (np.subtract(*trial.effects(curves)) for curves in (trial.rule.curves, pool))
    seen = trial.correct >= 0
    return pool.rows()[(seen.T @ offered**2 - 2 * (seen * worth).T @ offered).argmin(axis=1)]


def _gain_if_freed(trial: Trial, fitted: Trial) -> np.ndarray:
    """(items,): how much of the misses a small change to each item's fitted curve would explain."""
    jacobian = fitted.jacobian().transpose(2, 1, 0)
    weighted = jacobian * trial.weights()
    gradient = weighted @ trial.miss
    return np.vecdot(gradient, np.matvec(np.linalg.pinv(weighted @ jacobian.mT, hermitian=True), gradient))


def _undo_needless(trial: Trial, published: Rule) -> Trial:
    """Take back each change that the scores do not call for, so that those reported are real."""
    width = trial.width
    allowed = trial.loss(width) * (1 + 9 / len(trial.miss))
    left_out = ~trial.rule.curves.known
    trial = trial.under(replace(trial.rule, key=np.where(left_out, published.key, trial.rule.key)))
    for item in np.flatnonzero(differs(trial.rule, published)).tolist():
        tried = trial.under(trial.rule.with_item(item, published.key[item], published.curves.rows()[item]))
        if tried.loss(width) <= allowed:
            trial = tried
    return trial
