"""The machine as the paper writes it: answers x, a layer of traits y, and one overall trait z.

    energy = ½‖y - b‖² - yᵀWx + ½(z - c)² - z·Vy - aᵀx,   y ≥ 0

Integrating y and z out gives the distribution of `machine.py` over its coupled items.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, ndtri_exp

from models.boltzmann.machine import BoltzmannMachine

# The data do not fix the length of V. At ½, y and z feed back on each other as strongly as x drives them.
V_SQUARED = 0.5
# How many standard deviations above zero y stays for any sheet, so that rectifying it changes nothing.
HEADROOM = 8.0


@dataclass(frozen=True)
class DeepMachine:
    """x is (students, items), y (students, traits) and z (students,)."""

    W: np.ndarray  # (traits, items)
    V: np.ndarray  # (traits,)
    a: np.ndarray  # (items,)
    b: np.ndarray  # (traits,)
    c: float

    @classmethod
    def from_machine(cls, machine: BoltzmannMachine, overall: np.ndarray) -> "DeepMachine":
        """With z along `overall` (traits,): E[z | x] is then the overall trait, stretched and shifted."""
        values, vectors = np.linalg.eigh(machine.precision)
        inverse_root = (vectors / np.sqrt(values)) @ vectors.T
        U = inverse_root @ machine.slopes[machine.coupled].T
        direction = inverse_root @ overall / np.linalg.norm(inverse_root @ overall)
        shrink = np.eye(machine.traits) - (1 - np.sqrt(1 - V_SQUARED)) * np.outer(direction, direction)
        W, V, gains = shrink @ U, np.sqrt(V_SQUARED) * direction, np.linalg.solve(shrink, U)
        resting = HEADROOM / np.sqrt(1 - V_SQUARED) - gains.clip(max=0).sum(axis=1)  # E[y | all wrong]
        a = machine.intercepts[machine.coupled] - U.T @ inverse_root @ machine.tilt - W.T @ resting
        return cls(W, V, a, shrink @ shrink @ resting, 0.0)

    def chance_of_answers(self, y: np.ndarray) -> np.ndarray:
        """P(x = 1 | y)."""
        return expit(y @ self.W + self.a)

    def sample_answers(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chance = self.chance_of_answers(y)
        return (rng.random(chance.shape) < chance).astype(np.int8)

    def sample_traits(self, x: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """y | x, z: the rectified Gaussian, a unit normal about Wx + Vᵀz + b confined to y ≥ 0."""
        centre = x @ self.W.T + np.outer(z, self.V) + self.b
        return (centre - ndtri_exp(log_ndtr(centre) - rng.exponential(size=centre.shape))).clip(0)

    def sample_overall(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """z | y."""
        return y @ self.V + self.c + rng.standard_normal(len(y))

    def expected_overall(self, x: np.ndarray) -> np.ndarray:
        """E[z | x], for complete sheets."""
        return (self.c + (x @ self.W.T + self.b) @ self.V) / (1 - self.V @ self.V)

    def gibbs(
        self, correct: np.ndarray, sweeps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One chain a student, ending in a draw of (x, y, z). Given answers stay; those at -1 are drawn."""
        x = np.where(correct < 0, rng.integers(2, size=correct.shape), correct)
        z = self.expected_overall(x)
        y = self.sample_traits(x, z, rng)
        for _ in range(sweeps):
            x, z = np.where(correct < 0, self.sample_answers(y, rng), correct), self.sample_overall(y, rng)
            y = self.sample_traits(x, z, rng)
        return x, y, z
