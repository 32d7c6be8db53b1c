"""Operations on arrays whose last axis holds vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def unit(vectors: ArrayLike) -> Floats:
    """Scale each vector to length one. A zero vector stays zero."""
    array = np.asarray(vectors, dtype=np.float32)
    scaled: Floats = array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-12)
    return scaled


def one_hot(labels: Integers, n_way: int) -> Floats:
    """Turn labels (...) into indicator rows (..., n_way)."""
    rows: Floats = (labels[..., None] == np.arange(n_way)).astype(np.float32)
    return rows


def class_means(features: Floats, labels: Integers, n_way: int) -> Floats:
    """Average features (..., n, d) by label into (..., n_way, d). An empty class gets zeros."""
    members = one_hot(labels, n_way).T
    means: Floats = members @ features / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return means
