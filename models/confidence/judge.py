"""A fitted classifier together with the estimates of how far to trust it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.confidence.scorer import Scorer
from models.episode import Episode
from models.vectors import Flags, Floats, Integers, class_means, unit


@dataclass(frozen=True)
class Judge:
    """Everything here is estimated from the episode alone, so queries never affect each other."""

    episode: Episode
    scorer: Scorer

    def probabilities(self, queries: Floats) -> Floats:
        return softmax(15 * self.scorer.scores(queries), axis=-1)

    def familiarity(self, queries: Floats) -> Floats:
        means = unit(class_means(self.episode.support, self.episode.labels, self.episode.n_way))
        return np.clip((queries @ means.T).max(-1) - 0.7, 0, 1)

    def prediction_sets(self, probabilities: Floats, coverage: float) -> Flags:
        return probabilities >= np.minimum(1 - coverage, probabilities.max(-1, keepdims=True))

    def nearest(self, queries: Floats, count: int) -> tuple[Integers, Floats]:
        similarities = queries @ self.episode.support.T
        rows = np.argsort(-similarities, axis=-1)[:, :count]
        return rows, np.take_along_axis(similarities, rows, -1)

    def examples_short(self, coverage: float) -> int:
        return max(0, int(np.ceil(coverage / (1 - coverage) - 1e-9)) - len(self.episode.labels))


def calibrate(episode: Episode, scorer: Scorer) -> Judge:
    """Estimate the confidence of a head that was fitted on this single episode."""
    return Judge(episode, scorer)
