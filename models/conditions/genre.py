"""Whether a text is the kind of writing that the corpus holds, or schoolwork, or a pupil's everyday note.

An essay has only familiar words, and a model that knows nothing but posts would call it Depression.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from models.conditions.features import BITS, Words


@dataclass(frozen=True)
class Genre:
    buckets: np.ndarray  # (columns,) of words
    rarity: np.ndarray  # (columns,) inverse text frequency
    weights: np.ndarray  # (1 + columns, 2) of the corpus against schoolwork and notes, the intercepts first
    cuts: np.ndarray  # (labels, 2) the least log odds at which each label is given

    def is_like_corpus(self, words: Words, labels: np.ndarray) -> np.ndarray:
        """(texts,) whether each is like the corpus's texts of this label."""
        log_odds = weighted(word_counts(words)[:, self.buckets], self.rarity) @ self.weights
        return (log_odds >= self.cuts[labels]).all(1)


def word_counts(words: Words) -> sparse.csr_array:
    """(texts, buckets). How often the small words come is what tells a genre."""
    counts = sparse.csr_array(
        (np.ones(len(words.hashes)), words.buckets, words.starts.copy()), (len(words.lengths), 1 << BITS)
    )
    counts.sum_duplicates()
    return counts


def weighted(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    """TF-IDF rows of unit length, after a column of ones."""
    values = counts * rarity
    lengths = np.sqrt((values**2).sum(1)).clip(min=1e-9)
    return sparse.hstack([np.ones((len(lengths), 1)), values / lengths[:, None]], format="csr")
