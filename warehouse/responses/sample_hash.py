"""A student's draw: a hash of the id that orders shards and picks samples, whatever file it came in."""

import numpy as np
import pyarrow as pa


def scramble(words: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: uint64 -> uint64, one to one."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31


def draws(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Text without nulls -> (ids,) uint64. Stores keep these, so the function must never change."""
    text = ids.cast(pa.string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    if not len(text):
        return np.empty(0, np.uint64)
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    lengths = np.diff(starts)
    padded = np.concatenate(
        [np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], np.zeros(8, np.uint8)]
    )
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)

    hashes = scramble(lengths.astype(np.uint64))
    rows = np.arange(len(text))
    for done in range(0, int(lengths.max()), 8):
        rows = rows[lengths[rows] > done]
        words = word_at[starts[rows] - starts[0] + done] & masks[np.minimum(lengths[rows] - done, 8)]
        hashes[rows] = scramble(hashes[rows] ^ words)
    return hashes
