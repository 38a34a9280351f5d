"""Layer-wise relevance propagation from the overall trait down to the answers.

Each layer gives an input the share `input × weight / Σ` of the relevance above it. The layers are
linear, so the sums cancel, and an answer's relevance is one weight times its input. The input is
`x - μ`: with plain 0 and 1, every miss would tie at zero.
"""

from dataclasses import dataclass

import numpy as np

from models.boltzmann.machine import BoltzmannMachine


@dataclass(frozen=True)
class Relevance:
    weights: np.ndarray  # (items,): how far a right answer, instead of a wrong one, moves the overall trait
    mean_response: np.ndarray  # μ (items,)

    @classmethod
    def of(cls, machine: BoltzmannMachine, overall: np.ndarray, share_presented: np.ndarray) -> "Relevance":
        """`overall` is the trait's axis (traits,), and `share_presented` is (items,)."""
        chance = machine.probability(machine.nodes)
        variance = np.exp(machine.log_prior) @ (chance * (1 - chance))
        # Λ already holds what coupled items tell of the traits. The others add what a typical student saw.
        extra = machine.slopes.T * (variance * share_presented * ~machine.coupled) @ machine.slopes
        return cls(
            machine.slopes @ np.linalg.solve(machine.precision + extra, overall), machine.mean_response
        )

    @property
    def of_a_miss(self) -> np.ndarray:
        """(items,): the same for every student who missed the item."""
        return -self.weights * self.mean_response

    def explain(self, correct: np.ndarray, overall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's relevance (students, items), and the bias's share (students,).

        Items that were not presented get none. What the machine infers about them reaches the traits
        as a bias, and is part of the bias's share.
        """
        relevance = np.where(correct >= 0, self.weights * (correct - self.mean_response), 0)
        return relevance, overall - relevance.sum(axis=1)
