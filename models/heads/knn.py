"""The nearest neighbour by cosine."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.heads.prototype import SCALE
from models.vectors import Floats, Integers


@dataclass(frozen=True)
class NearestNeighbour:
    """A class scores by its nearest row, so one with more rows has more chances."""

    features: Floats  # (n, d), class by class
    starts: Integers  # (N,) the first row of each class

    def predict_proba(self, queries: Floats) -> Floats:
        """Class probabilities (q, N) of queries (q, d)."""
        nearest = np.maximum.reduceat(queries @ self.features.T, self.starts, axis=1)
        probabilities: Floats = softmax(SCALE * nearest, axis=-1)
        return probabilities


def fit(features: Floats, labels: Integers, n_way: int, *, seed: int) -> NearestNeighbour:
    """Keep unit features (n, d) with labels (n,)."""
    order = np.argsort(labels, kind="stable")
    return NearestNeighbour(features[order], np.searchsorted(labels[order], np.arange(n_way)))
