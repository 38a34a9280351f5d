"""Generative p-values: how often data that the machine simulates look as unlike it as the real data do."""

from dataclasses import dataclass

import numpy as np

from models.boltzmann.machine import BoltzmannMachine
from models.device import array, tensor

QUANTILES = np.linspace(0.01, 0.99, 50)


@dataclass(frozen=True)
class PValues:
    """Each is the share of simulated data sets whose discrepancy is at least the observed one.

    A discrepancy is a sum of squared, standardised distances from the simulations' mean.
    """

    items: float  # of the items' shares of right answers in each quarter of the students, by total
    item_pairs: float  # of the covariances between items
    traits: np.ndarray  # (axes,): of the quantiles of the answers' weighted sum along each axis


def generative_p_values(
    machine: BoltzmannMachine, correct: np.ndarray, axes: np.ndarray, replications: int = 100, seed: int = 0
) -> PValues:
    """Simulated sheets have the gaps of the real ones. `axes` is (axes, traits)."""
    rng = np.random.default_rng(seed)
    # Choosing rows from one large pool costs far less than simulating every data set anew.
    pool = tensor(machine.simulate(20 * len(correct), rng) - machine.mean_response.astype(np.float32))
    presented = tensor(correct >= 0)
    read_out = tensor(machine.slopes @ np.linalg.solve(machine.precision, axes.T))
    paired = np.argsort(-(correct >= 0).sum(axis=0), kind="stable")[:256]
    upper = np.triu_indices(len(paired), 1)
    shares, pairs, quantiles = [], [], []
    for replication in range(replications + 1):
        rows = rng.choice(len(pool), len(correct), replace=False)
        centred = presented * (pool[rows] if replication else tensor(correct - machine.mean_response))
        most_seen = centred[:, paired]
        ranked = centred[centred.sum(dim=1).argsort(stable=True)]
        shares.append(np.concatenate([array(quarter.sum(dim=0)) for quarter in ranked.tensor_split(4)]))
        pairs.append(array(most_seen.T @ most_seen)[upper])
        quantiles.append(np.quantile(array(centred @ read_out), QUANTILES, axis=0))
    by_axis = [_p_value(each) for each in np.moveaxis(np.array(quantiles), 2, 0)]
    return PValues(_p_value(np.array(shares)), _p_value(np.array(pairs)), np.array(by_axis))


def _p_value(statistics: np.ndarray) -> float:
    """`statistics` is (1 + replications, values), the observed first. All rows are treated alike."""
    standard = (statistics - statistics.mean(axis=0)) / statistics.std(axis=0).clip(1e-6)
    discrepancy = (standard**2).sum(axis=1)
    return float((discrepancy[1:] >= discrepancy[0]).mean())
