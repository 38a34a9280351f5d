"""Input-oriented data envelopment analysis, on SciPy's HiGHS.

A unit's efficiency is the least θ for which some mix λ of units makes its outputs from θ times its inputs:

    minimise θ   subject to   λ·X ≤ θ·x,   λ·Y ≥ y,   λ ≥ 0,   and Σλ = 1 under variable returns.

Written whole, that is a program as wide as the table for every row. A best mix holds no more units than
there are indicators, so each program starts with a few likely peers, and its dual prices say which other
units would lower θ (column generation). When none would, θ is exact.

Where several mixes give that θ, a second program takes the one with the most slack, as the textbooks do.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

UNITS_PER_CALL = 48
UNITS_PER_FRONTIER = 8 * UNITS_PER_CALL
TOLERANCE = 1e-8
PRECISION = 5e-7  # A θ whose mix breaks a constraint by more than this is not given.
# Dropping unused peers keeps the programs small; keeping them after these rounds guarantees an end.
ROUNDS_THAT_FORGET = 8
PROHIBITIVE = 1e30  # The price of an input that a unit does without.
NEARLY_USED = 0.1  # A peer with a reduced cost below this is kept for the next round.
# A unit is its own peer at this many times its inputs. That keeps its program feasible and changes no
# θ below 1, yet makes the prices of an efficient unit show its lead, which proves it efficient early.
HANDICAP = 2.0
TIE = 1e-6  # Units whose payoffs are this close lie on one face of the frontier.


@dataclass(frozen=True)
class Envelopment:
    """Under constant returns, λ·X = θ·x - input slacks, and λ·Y = y + output slacks."""

    theta: np.ndarray  # (2, units), under constant and under variable returns
    mixes: sparse.csr_array  # λ (units, units): a row holds a unit's peers, and an efficient one is its own
    slacks: np.ndarray  # (units, inputs + outputs)


def is_comparable(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Units with every value known, none negative, and some input used: (units,)."""
    return np.logical_and((np.hstack([inputs, outputs]) >= 0).all(axis=1), (inputs > 0).any(axis=1))


def envelop(inputs: np.ndarray, outputs: np.ndarray) -> Envelopment:
    """inputs (units, inputs), outputs (units, outputs).

    A unit that is not comparable gets NaN and is nobody's peer. One that HiGHS cannot solve gets NaN too.
    """
    usable, count = np.flatnonzero(is_comparable(inputs, outputs)), len(inputs)
    theta, mixes = np.full((2, count), np.nan), sparse.csr_array((count, count))
    # Outputs are negated so that every constraint reads "at most".
    table = np.hstack([inputs, -outputs])
    if len(usable):
        units, first, copy_of = np.unique(table[usable], axis=0, return_index=True, return_inverse=True)
        typical = np.abs(units).mean(axis=0)
        search = _Search(units / np.where(typical > 0, typical, 1), inputs.shape[1])
        constant = search.run(variable_returns=False)
        found = search.mixes(constant)[copy_of].tocoo()
        # Of identical units the first stands for all, except that each is its own peer.
        peers = np.where(found.col == copy_of[found.row], found.row, first[found.col])
        mixes = sparse.csr_array((found.data, (usable[found.row], usable[peers])), shape=mixes.shape)
        variable = np.maximum(search.run(variable_returns=True), constant)
        theta[:, usable] = np.stack([constant, variable])[:, copy_of]
    mixed = mixes @ np.nan_to_num(table)
    slacks = np.hstack([inputs * theta[0, :, None], -outputs]) - mixed
    slacks[slacks <= TIE * np.abs(mixed)] = 0
    slacks[np.isnan(theta[0])] = np.nan
    return Envelopment(theta, mixes, slacks)


def efficiency(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """θ under constant and under variable returns: (2, units)."""
    return envelop(inputs, outputs).theta


class _Search:
    """What is known of each unit. All of it carries over from constant to variable returns."""

    def __init__(self, units: np.ndarray, inputs: int) -> None:
        self.units = units
        self.is_input = np.arange(units.shape[1]) < inputs
        self.is_efficient = np.zeros(len(units), dtype=bool)
        self.peers = [np.array([unit]) for unit in range(len(units))]
        self.useful = list(self.peers)
        self.prices = 1 / (np.abs(units) + 0.1)
        self.rebate = np.zeros(len(units))  # The price of Σλ = 1.
        self.weights = [np.ones(1)] * len(units)  # λ of each unit's `peers`, as last solved
        self.leading_prices: dict[int, np.ndarray] = {}  # at which a unit was found to pay best

    def run(self, *, variable_returns: bool) -> np.ndarray:
        theta = np.full(len(self.units), HANDICAP)
        todo, rounds = np.flatnonzero(~self.is_efficient), 0
        # Where nobody makes anything, every θ is 0 and no frontier is left.
        while len(todo) and (~(theta <= 1 - TOLERANCE)).any():
            solved = []
            for chunk in np.array_split(todo, -(-len(todo) // UNITS_PER_FRONTIER)):
                # A unit already shown to be inefficient is in nobody's best mix.
                frontier = np.flatnonzero(~(theta <= 1 - TOLERANCE))
                table = np.ascontiguousarray(self.units[frontier].T)
                for batch in np.array_split(chunk, -(-len(chunk) // UNITS_PER_CALL)):
                    in_doubt = batch[~self.is_efficient[batch]]
                    if unsettled := self._add_peers(in_doubt, frontier, table, rounds):
                        theta[unsettled] = self._solve(unsettled, variable_returns)
                        solved += unsettled
            todo, rounds = np.array(solved, dtype=int), rounds + 1
        self.is_efficient |= theta > 1 - TOLERANCE
        return np.where(self.is_efficient, 1.0, theta.clip(min=0))

    def mixes(self, theta: np.ndarray) -> sparse.csr_array:
        """λ (units, units), straight after the run under constant returns that gave `theta`."""
        frontier = np.flatnonzero(self.is_efficient)
        table = np.ascontiguousarray(self.units[frontier].T)
        found = sparse.lil_array((len(theta), len(theta)))
        solved = np.flatnonzero(theta > 0)
        for batch in np.array_split(solved, len(solved) // UNITS_PER_FRONTIER + 1) if len(solved) else ():
            prices = np.array([self.leading_prices.get(unit, self.prices[unit]) for unit in batch])
            payoff = self._payoffs(prices, np.zeros(len(batch)), table)
            for unit, own, payoffs in zip(batch.tolist(), prices, payoff, strict=True):
                peers, weights = self.peers[unit], self.weights[unit]
                if self.is_efficient[unit]:
                    peers, weights = np.array([unit]), np.ones(1)
                # Every best mix is made of the units that pay best at these prices.
                face = np.union1d(frontier[payoffs >= payoffs.max(initial=0) * (1 - TIE)], peers[weights > 0])
                # The mix is the only one if it takes the whole face, and the constraints that bind fix it.
                binding = (own * np.abs(self.units[unit]) > TIE).sum()
                is_only = len(face) == (weights > 0).sum() and len(face) < max(2, binding)
                if not is_only and (slackest := self._slackest(unit, theta[unit], face)):
                    peers, weights = face, np.array(slackest)
                found.rows[unit] = peers[weights > 0].tolist()
                found.data[unit] = weights[weights > 0].tolist()
        return found.tocsr()

    def _slackest(self, unit: int, theta: float, face: np.ndarray) -> list[float] | None:
        """The mix of `face` that leaves the most slack, in units of each column's mean; None if none does."""
        point = self.units[unit] * np.where(self.is_input, theta, 1)
        scale = np.where(point != 0, np.abs(point), 1)
        limits = np.where(point == 0, self.units[face] > 0, self.units[face] / scale)
        result = linprog(self.units[face].sum(axis=1), limits.T, point / scale, method="highs-ds")
        has_slack = result.success and result.fun < point.sum() - TIE * np.abs(point).sum()
        return np.where(result.x > TOLERANCE, result.x, 0).tolist() if has_slack else None

    def _payoffs(self, prices: np.ndarray, rebate: np.ndarray, table: np.ndarray) -> np.ndarray:
        """What each unit of `table` makes over what it costs, at each row of prices: (prices, units)."""
        inputs = self.is_input.sum()
        payoff = -prices[:, inputs:] @ table[inputs:]
        payoff += rebate[:, None]
        payoff /= prices[:, :inputs] @ table[:inputs]
        return payoff

    def _add_peers(
        self, batch: np.ndarray, frontier: np.ndarray, table: np.ndarray, rounds: int
    ) -> list[int]:
        """Give each unit the peers that look best at its prices; return those that need solving again."""
        payoff = self._payoffs(self.prices[batch], self.rebate[batch], table)
        wanted, unsettled = min(len(table) + 4, len(frontier)), []
        for unit, payoffs in zip(batch.tolist(), payoff, strict=True):
            # The unit that pays best at any prices is efficient, and needs no program.
            leader = payoffs.argmax()
            if payoffs[leader] > 0.5 and not self.is_efficient[frontier[leader]]:
                self.is_efficient[frontier[leader]] = True
                self.leading_prices[frontier[leader]] = self.prices[unit].copy()
            if self.is_efficient[unit] or (rounds and payoffs[leader] < 1 + TOLERANCE):
                continue
            best = frontier[np.argpartition(payoffs, -wanted)[-wanted:]]
            if not rounds or not set(best.tolist()) <= set(self.peers[unit].tolist()):
                kept = self.useful[unit] if rounds < ROUNDS_THAT_FORGET else self.peers[unit]
                self.peers[unit] = np.unique(np.concatenate([[unit], kept, best]))
                unsettled.append(unit)
        return unsettled

    def _solve(self, batch: list[int], variable_returns: bool) -> np.ndarray:
        """Solve the units' programs as blocks of one, since a call costs more than a small program does."""
        own = self.units[batch]
        count, width = own.shape
        scale = np.where(own != 0, np.abs(own), 1)
        peers = np.concatenate([self.peers[unit] for unit in batch])
        program = np.repeat(np.arange(count), [len(self.peers[unit]) for unit in batch])
        is_self = peers == np.array(batch)[program]
        mixes = self.units[peers] / scale[program] * np.where(is_self[:, None] & self.is_input, HANDICAP, 1)
        # Using none of an input rules out any peer that uses some, however little.
        mixes = np.where(own[program] == 0, mixes > 0, mixes)

        # The variables are every program's θ, then every program's λ.
        columns = np.vstack([-own / scale * self.is_input, mixes])
        rows = np.concatenate([np.arange(count), program])[:, None] * width + np.arange(width)
        convexity = sparse.csc_array((np.ones(len(peers)), (program, count + np.arange(len(peers)))))
        limits = sparse.csc_array((columns.ravel(), rows.ravel(), np.arange(len(columns) + 1) * width))
        bounds = (own / scale * ~self.is_input).ravel()
        result = linprog(
            np.arange(len(columns)) < count,
            A_ub=limits,
            b_ub=bounds,
            A_eq=convexity if variable_returns else None,
            b_eq=np.ones(count) if variable_returns else None,
            method="highs-ds",
            options={
                "presolve": False,
                "primal_feasibility_tolerance": 1e-9,
                "dual_feasibility_tolerance": 1e-9,
            },
        )
        if not result.success:
            # Every program has a solution, but figures some twelve orders of magnitude apart can hide it.
            alone = [self._solve([unit], variable_returns) for unit in batch] if count > 1 else [[np.nan]]
            return np.concatenate(alone)
        # No price is quite zero, so no unit's inputs cost nothing.
        prices = (-result.ineqlin.marginals.reshape(count, width)).clip(min=1e-12) / scale
        self.prices[batch] = np.where(own == 0, PROHIBITIVE * self.is_input, prices)
        if variable_returns:
            self.rebate[batch] = result.eqlin.marginals
        is_useful = result.lower.marginals[count:] < NEARLY_USED
        for number, unit in enumerate(batch):
            self.useful[unit] = peers[is_useful & (program == number)]
            self.weights[unit] = result.x[count:][program == number]
        excess = (limits @ result.x.clip(min=0) - bounds).reshape(count, width).max(axis=1)
        return np.where(excess < PRECISION, result.x[:count], np.nan)
