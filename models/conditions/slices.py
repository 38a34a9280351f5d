"""The parts of a set of texts in which recall is promised and gated, since a total hides a blind spot."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from models.concerns.examples import languages
from models.conditions.features import cut, in_blocks

LENGTHS = {"up to 20 words": 20, "21 to 100 words": 100, "101 to 400 words": 400, "over 400 words": np.inf}

Slices = dict[tuple[str, str], np.ndarray]
"""By breakdown and part, which texts are inside."""


def slice_recall(recall: float) -> float:
    """What each slice is promised. Short texts are harder, and the whole recall there would flag most."""
    return round(recall - 0.1, 6)


def slices(texts: Sequence[str], sources: Sequence[Sequence[str]]) -> Slices:
    """By source, length and language. `sources` are the files that hold each text. None is empty."""
    words = np.concatenate([cut(block).lengths for block in in_blocks(texts)])
    length = np.array([*LENGTHS])[np.searchsorted([*LENGTHS.values()], words)]
    language = np.concatenate([languages(block) for block in in_blocks(texts)])
    found = {
        ("source", name): np.array([name in each for each in sources]) for name in sorted({*chain(*sources)})
    }
    found |= {("length", name): length == name for name in LENGTHS if name in length}
    return found | {("language", name): language == name for name in np.unique(language).tolist()}
