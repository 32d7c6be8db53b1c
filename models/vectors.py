"""Operations on arrays whose last axis holds vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Doubles = NDArray[np.float64]

BLOCK_ROWS = 256  # compared with all others at once, which bounds the memory


def unit(vectors: ArrayLike) -> Floats:
    """Scale each vector to length one. A zero vector stays zero."""
    array = np.asarray(vectors, dtype=np.float32)
    scaled: Floats = array / np.maximum(np.sqrt(np.vecdot(array, array))[..., None], 1e-12)
    return scaled


def one_hot(labels: Integers, n_way: int) -> Floats:
    """Turn labels (...) into indicator rows (..., n_way)."""
    rows: Floats = (labels[..., None] == np.arange(n_way)).astype(np.float32)
    return rows


def best_labels(scores: ArrayLike) -> Integers:
    """Turn scores (..., n_way) into labels (...)."""
    return np.asarray(np.argmax(scores, axis=-1))


def class_rows(labels: Integers, n_way: int) -> list[Integers]:
    """The rows of each class, in their order."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels, minlength=n_way).cumsum()[:-1])


def class_means(features: Floats, labels: Integers, n_way: int) -> Floats:
    """Average features (..., n, d) by label into (..., n_way, d). An empty class gets zeros."""
    means = np.zeros((*features.shape[:-2], n_way, features.shape[-1]), dtype=np.float32)
    for label, rows in enumerate(class_rows(labels, n_way)):
        if len(rows):
            means[..., label, :] = features[..., rows, :].sum(axis=-2) / len(rows)
    return means


def spaced_rows(total: int, most: int) -> Integers:
    """At most `most` indices below `total`, evenly spaced."""
    count = min(total, most)
    return np.arange(count, dtype=np.int64) * total // max(count, 1)


def nearest_rows(rows: Floats, queries: Floats, count: int) -> tuple[Integers, Floats]:
    """The unit rows (n, d) most like each query, nearest first, and their cosines. Both are (q, count)."""
    count = min(count, len(rows))
    nearest, cosines = np.zeros((len(queries), count), np.int64), np.zeros((len(queries), count), np.float32)
    for start in range(0, len(queries) if count else 0, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        similarities = queries[block] @ rows.T
        best = np.argpartition(similarities, -count, axis=1)[:, -count:]
        values = np.take_along_axis(similarities, best, axis=1)
        order = np.lexsort((best, -values))
        nearest[block], cosines[block] = (np.take_along_axis(each, order, axis=1) for each in (best, values))
    return nearest, cosines.clip(-1, 1)
