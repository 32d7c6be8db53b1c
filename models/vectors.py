"""Operations on arrays whose last axis holds vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def unit(vectors: ArrayLike) -> Floats:
    """Scale each vector to length one. A zero vector stays zero."""
    array = np.asarray(vectors, dtype=np.float32)
    scaled: Floats = array / np.maximum(np.sqrt(np.vecdot(array, array))[..., None], 1e-12)
    return scaled


def one_hot(labels: Integers, n_way: int) -> Floats:
    """Turn labels (...) into indicator rows (..., n_way)."""
    rows: Floats = (labels[..., None] == np.arange(n_way)).astype(np.float32)
    return rows


def class_means(features: Floats, labels: Integers, n_way: int) -> Floats:
    """Average features (..., n, d) by label into (..., n_way, d). An empty class gets zeros."""
    means = np.zeros((*features.shape[:-2], n_way, features.shape[-1]), dtype=np.float32)
    order = np.argsort(labels, kind="stable")
    for label, rows in enumerate(np.split(order, np.bincount(labels).cumsum()[:-1])):
        if len(rows):
            means[..., label, :] = features[..., rows, :].sum(axis=-2) / len(rows)
    return means


def spaced_rows(total: int, most: int) -> Integers:
    """At most `most` indices below `total`, evenly spaced."""
    count = min(total, most)
    return np.arange(count, dtype=np.int64) * total // max(count, 1)
