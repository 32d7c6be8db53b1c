"""Examples that are the same image, or nearly."""

import zlib
from dataclasses import dataclass

import numpy as np

from models.episode import Episode
from models.vectors import BLOCK_ROWS, Flags, Floats, Integers

COPY_SHARE = 0.04  # of the typical distance between examples; few distinct photos come closer
COPY_DISTANCES = (0.004, 0.02)


@dataclass(frozen=True)
class Copies:
    """One entry for each row that was searched.

    Attributes:
        original: The earlier row most like it, or -1 if it is a copy of none.
        similarity: Its cosine to that row.
        has_copy: Whether a later row is a copy of it.
    """

    original: Integers
    similarity: Floats
    has_copy: Flags


def spread(support: Floats) -> float:
    """The mean of `1 - cosine` over all pairs of the unit rows (n, d); zero without a pair."""
    count = len(support)
    if count < 2:
        return 0.0
    total = support.sum(axis=0, dtype=np.float64)
    return max(1 - float(total @ total - count) / (count * (count - 1)), 0.0)


def copy_threshold(support: Floats) -> float:
    """The cosine above which two examples are copies. It is higher where all examples are alike."""
    return 1 - float(np.clip(COPY_SHARE * spread(support), *COPY_DISTANCES))


def find_copies(features: Floats, threshold: float) -> Copies:
    """Compare each unit row (n, d) with the earlier ones, in time quadratic in their number."""
    count = len(features)
    original, best, has_copy = np.empty(count, np.int64), np.empty(count, np.float32), np.zeros(count, bool)
    for start in range(0, count, BLOCK_ROWS):
        stop = start + BLOCK_ROWS
        cosines = features[start:stop] @ features[:stop].T
        cosines[:, start:] *= np.tri(len(cosines), k=-1, dtype=bool)
        original[start:stop], best[start:stop] = cosines.argmax(axis=1), cosines.max(axis=1)
        has_copy[:stop] |= cosines.max(axis=0) > threshold
    return Copies(np.where(best > threshold, original, -1), np.minimum(best, 1), has_copy)


def count_exact_copies(episode: Episode) -> Floats:
    """How many times each support row occurs in its class, (..., n). A hash keeps the time linear."""
    copies = np.empty(episode.support.shape[:-1], dtype=np.float32)
    for index in np.ndindex(episode.batch_shape):
        digests = np.array([zlib.crc32(row.tobytes()) for row in episode.support[index]], dtype=np.int64)
        keys = episode.labels.astype(np.int64) << 32 | digests
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        copies[index] = counts[inverse]
    return copies
