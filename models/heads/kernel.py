"""The default head: kernel ridge regression on what the names leave unexplained."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.episode import Episode
from models.stda.anchors import find_anchors
from models.vectors import Flags, Floats, one_hot


@dataclass(frozen=True)
class KernelHead:
    """A fitted head."""

    support: Floats
    dual: Floats
    directions: Floats
    name_used: Flags

    def scores(self, queries: Floats) -> Floats:
        """Score queries (..., q, d) as (..., q, n_way)."""
        return queries @ self.directions.mT + np.exp(queries @ self.support.mT - 1) @ self.dual

    def predict_proba(self, queries: Floats) -> Floats:
        """Class probabilities, (..., q, n_way)."""
        return softmax(15 * self.scores(queries), axis=-1)


def fit(episode: Episode) -> KernelHead:
    """Fit the head."""
    support, anchors = episode.support, find_anchors(episode)
    ridge = 0.1 * np.eye(len(episode.labels), dtype=np.float32)
    inverse = np.linalg.inv(np.exp(support @ support.mT - 1) + ridge)
    targets = one_hot(episode.labels, episode.n_way) - 1 / episode.n_way
    named = support @ anchors.directions.mT
    solved = inverse @ named
    weight = ((solved * targets).sum((-1, -2)) + 0.1) / ((solved * named).sum((-1, -2)) + 0.1)
    weight = np.clip(weight, 0, 3)[..., None, None]
    used = anchors.present & (weight[..., 0] > 0.1)
    return KernelHead(support, inverse @ targets - weight * solved, weight * anchors.directions, used)
