"""Item parameters of the three-parameter logistic curve with D = 1, and the key that marks answers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class ItemParameters:
    """P(right | θ) = c + (1 - c) / (1 + exp(-a (θ - b))). Each array is (items,).

    An item with NaN parameters has no curve, and its answers count for nothing.
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> "ItemParameters":
        """From (items, 3) rows of a, b and c."""
        return cls(*np.array(rows, dtype=np.float64).reshape(-1, 3).T)

    @classmethod
    def unknown(cls, items: int) -> "ItemParameters":
        return cls.from_rows(np.full((items, 3), np.nan))

    def where(self, keep: np.ndarray, other: "ItemParameters | None" = None) -> "ItemParameters":
        """These curves where `keep` holds, and elsewhere the other's, or none."""
        return self.from_rows(np.where(keep[:, None], self.rows(), np.nan if other is None else other.rows()))

    def rows(self) -> np.ndarray:
        """(items, 3): a, b and c."""
        return np.column_stack([self.a, self.b, self.c]).astype(np.float64)

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, items: np.ndarray | slice) -> "ItemParameters":
        return ItemParameters(self.a[items], self.b[items], self.c[items])

    @property
    def known(self) -> np.ndarray:
        """(items,): whether the item has a curve."""
        return np.isfinite(self.a + self.b + self.c)

    def logit(self, theta: ArrayLike) -> np.ndarray:
        """a (θ - b): (...) -> (..., items)."""
        return self.a * (np.asarray(theta)[..., None] - self.b)

    def probability(self, theta: ArrayLike) -> np.ndarray:
        """Chance of a right answer: (...) -> (..., items). NaN where there is no curve."""
        return self.c + (1 - self.c) * 0.5 * (1 + np.tanh(0.5 * self.logit(theta)))

    def log_probabilities(self, theta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Logs of the chances of a right and of a wrong answer, each (..., items). 0 without a curve."""
        known = self.known
        logit, c = np.where(known, self.logit(theta), 0), np.where(known, self.c, 0)
        wrong = np.log1p(-c) - np.logaddexp(0, logit)
        with np.errstate(divide="ignore"):
            right = np.logaddexp(np.log(c), wrong + logit)
        return right * known, wrong * known

    def information(self, theta: ArrayLike) -> np.ndarray:
        """Fisher information about θ: (...) -> (..., items). 0 without a curve."""
        right = np.clip(self.probability(theta), 1e-300, 1)
        return np.nan_to_num((self.a * (right - self.c) / (1 - self.c)) ** 2 * (1 - right) / right)

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Answers drawn from the curves: (students,) -> int8 (students, items)."""
        return (rng.random((len(theta), len(self))) < self.probability(theta)).astype(np.int8)


def mark(chosen: np.ndarray, key: np.ndarray) -> np.ndarray:
    """(students, items) options, -1 where not presented -> 1 right, 0 wrong, -1 not presented."""
    return np.where(chosen < 0, np.int8(-1), chosen == key)


@dataclass(frozen=True)
class ScoringKey:
    """How a test is scored. An item without a curve is left out."""

    params: ItemParameters
    key: np.ndarray  # (items,) index of the right option

    def mark(self, chosen: np.ndarray) -> np.ndarray:
        return mark(chosen, self.key)

    def with_params(self, items: np.ndarray | int, rows: np.ndarray) -> "ScoringKey":
        changed = self.params.rows()
        changed[items] = rows
        return replace(self, params=ItemParameters.from_rows(changed))

    def with_item(self, item: np.ndarray | int, key: np.ndarray | int, row: np.ndarray) -> "ScoringKey":
        keys = self.key.copy()
        keys[item] = key
        return replace(self.with_params(item, row), key=keys)
