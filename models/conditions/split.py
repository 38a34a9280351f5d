"""Which split each labelled text is in, so that a test text is never a known one."""

import hashlib
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

TRAIN, VALIDATION, TEST, UNUSED = "train", "validation", "test", "unused"
_SPLIT_OF_TWENTIETH = [TEST] * 3 + [VALIDATION] * 2 + [TRAIN] * 15

NEAR = 0.6  # Jaccard similarity of words and word pairs from which two texts count as one
_BANDS, _BAND_WIDTH = 32, 4  # such a pair shares a MinHash band 99 times in 100; at 0.7, 9,998 in 10,000
_NEIGHBOURS = 8  # compared within a band's bucket, which keeps a crowded bucket linear


def words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def wording_key(text: str) -> str:
    """The same for texts that differ only in case, spacing or punctuation."""
    return hashlib.sha256((" ".join(words(text)) or text.strip()).encode()).hexdigest()[:32]


def _shingles(text: str) -> np.ndarray:
    found = words(text) or [text]
    pieces = {*found, *map(" ".join, pairwise(found))}
    return np.unique(np.array([zlib.crc32(piece.encode()) for piece in pieces], dtype=np.uint64))


def near_duplicates(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of positions whose texts are at least NEAR alike: proposed by MinHash, confirmed exactly."""
    shingles = [_shingles(text) for text in texts]
    scale, shift = np.random.default_rng(0).integers(
        2**64, size=(2, _BANDS * _BAND_WIDTH, 1), dtype=np.uint64
    )
    signatures = np.array([(((scale | 1) * one + shift) >> 32).min(axis=1) for one in shingles], np.uint32)
    proposed: set[tuple[int, int]] = set()
    for start in range(0, _BANDS * _BAND_WIDTH, _BAND_WIDTH):
        # Sorting on the next band too brings the most alike together inside a bucket.
        columns = signatures.take(range(start, start + 2 * _BAND_WIDTH), axis=1, mode="wrap")
        order = np.lexsort(columns.T[::-1])
        band = columns[order, :_BAND_WIDTH]
        for lag in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero((band[lag:] == band[:-lag]).all(axis=1))
            pairs = np.sort([order[at], order[at + lag]], axis=0)
            likely = (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1) >= NEAR - 0.15
            proposed.update(map(tuple, pairs.T[likely].tolist()))

    def similarity(a: int, b: int) -> float:
        shared = len(np.intersect1d(shingles[a], shingles[b], assume_unique=True))
        return shared / (len(shingles[a]) + len(shingles[b]) - shared)

    return sorted(pair for pair in proposed if similarity(*pair) >= NEAR)


def assign_splits(
    texts: Mapping[str, str], authors: Mapping[str, set[str]], earlier: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The split and the group of each text, by `wording_key`.

    A group is joined by near duplicates and shared authors, and is named by its least key. Texts in
    `earlier` keep their split. New ones follow their relatives, or their own hash if they have none; those
    that would join two splits are UNUSED.
    """
    keys = sorted(texts)
    links = near_duplicates([texts[key] for key in keys])
    by_author = defaultdict(list)
    for position, key in enumerate(keys):
        for author in authors.get(key, ()):
            by_author[author].append(position)
    links += [pair for written in by_author.values() for pair in pairwise(written)]

    ends = np.array(links, dtype=int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), dtype=bool), tuple(ends)), shape=(len(keys), len(keys)))
    members = defaultdict(list)
    for key, component in zip(keys, connected_components(graph, directed=False)[1], strict=True):
        members[component].append(key)

    splits, groups = {}, {}
    for group in members.values():
        taken = {earlier[key] for key in group if key in earlier} - {UNUSED}
        if not taken:
            split = _SPLIT_OF_TWENTIETH[int(group[0], 16) % 20]
        else:
            split = taken.pop() if len(taken) == 1 else UNUSED
        for key in group:
            splits[key], groups[key] = earlier.get(key, split), group[0]
    return splits, groups
