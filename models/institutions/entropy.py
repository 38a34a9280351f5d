"""Neighbourhood entropy and mutual information, in bits.

A neighbourhood relation is a bit matrix, (rows, words): bit j of row i says that j is within δ of i.
Under Chebyshev distance the relation on several indicators is the AND of the relations on each.
"""

import numpy as np


def neighbourhoods(values: np.ndarray, delta: float) -> np.ndarray:
    """One indicator's relation: (rows,) -> (rows, words). An empty cell tells no two rows apart."""
    is_near = np.zeros((len(values), -(-len(values) // 64) * 64), dtype=bool)
    is_near[:, : len(values)] = ~((values > values[:, None] + delta) | (values + delta < values[:, None]))
    return np.packbits(is_near, axis=1).view(np.uint64)


def sizes(relation: np.ndarray) -> np.ndarray:
    """How many rows each neighbourhood holds, its own included: (..., rows, words) -> (..., rows)."""
    return np.bitwise_count(relation).sum(axis=-1, dtype=np.int32)


def sizes_without_each(relations: list[np.ndarray]) -> np.ndarray:
    """Neighbourhood sizes on all of two or more indicators but one, for each in turn: (indicators, rows)."""
    apart_once = np.zeros_like(relations[0])
    apart_twice = np.zeros_like(relations[0])
    for relation in relations:
        apart = ~relation
        apart_twice |= apart_once & apart
        apart_once |= apart
    # Leaving an indicator out adds the pairs that it alone kept apart.
    alone = apart_once & ~apart_twice
    return sizes(~apart_once) + np.stack([sizes(alone & ~relation) for relation in relations])


def entropy(neighbourhood_sizes: np.ndarray) -> np.ndarray:
    """NH = -mean log₂(|δ(i)| / n): (..., rows) -> (...)."""
    return np.log2(neighbourhood_sizes.shape[-1] / neighbourhood_sizes).mean(axis=-1)


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """NMI(A; B) = NH(A) + NH(B) - NH(A ∪ B), from two relations."""
    return float(entropy(sizes(first)) + entropy(sizes(second)) - entropy(sizes(first & second)))
