"""Examples that are the same picture, or nearly."""

from dataclasses import dataclass

import numpy as np

from models.confidence.held_out import class_rows, copy_similarity
from models.episode import Episode
from models.vectors import Floats, Integers, unit

MOST_COMPARED_IN_FULL = 10_000
BLOCK_ROWS = 512


@dataclass(frozen=True)
class Duplicate:
    """A support row that nearly equals the earlier row `original`, in whatever class."""

    row: int
    original: int
    similarity: float


def find_duplicates(episode: Episode) -> list[Duplicate]:
    """Each copy once, with the earlier row most like it; the closest pairs come first."""
    threshold = copy_similarity(episode.support)
    found = [pair for rows in _groups(episode) for pair in _search(episode.support, rows, threshold)]
    return sorted(found, key=lambda pair: (-pair.similarity, pair.row))


def _groups(episode: Episode) -> list[Integers]:
    """All the rows; in a large set, those nearest each class mean. Copies share one, however labelled."""
    support = episode.support
    if len(support) <= MOST_COMPARED_IN_FULL:
        return [np.arange(len(support))]
    means = unit([support[rows].sum(axis=0) for rows in class_rows(episode.labels, episode.n_way)])
    starts = range(0, len(support), BLOCK_ROWS)
    nearest = np.concatenate([(support[at : at + BLOCK_ROWS] @ means.T).argmax(axis=1) for at in starts])
    return class_rows(nearest, episode.n_way)


def _search(support: Floats, rows: Integers, threshold: float) -> list[Duplicate]:
    features, found = support[rows], []
    for start in range(0, len(rows), BLOCK_ROWS):
        stop = start + BLOCK_ROWS
        similarities = features[start:stop] @ features[:stop].T
        similarities[:, start:] = np.tril(similarities[:, start:], -1)
        originals, best = similarities.argmax(axis=1), similarities.max(axis=1)
        found += [
            Duplicate(int(rows[start + at]), int(rows[originals[at]]), min(float(best[at]), 1.0))
            for at in np.flatnonzero(best > threshold)
        ]
    return found
