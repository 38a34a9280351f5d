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
    weights: np.ndarray  # (1 + columns, 3), the intercepts first
    label_cuts: np.ndarray  # (labels, 2) the least of the first two log odds at which each label is given
    flag_cut: np.ndarray  # (1,) the least of the third at which a flag is raised

    def judge(self, words: Words, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(texts,) whether each is like the corpus's texts of this label, and like its risk texts."""
        log_odds = self._log_odds(words)
        return (log_odds[:, :2] >= self.label_cuts[labels]).all(1), log_odds[:, 2] >= self.flag_cut

    def _log_odds(self, words: Words) -> np.ndarray:
        """Of the corpus against schoolwork and against everyday notes, and of its risk texts against both."""
        return weighted(word_counts(words)[:, self.buckets], self.rarity) @ self.weights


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
