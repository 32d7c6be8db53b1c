"""Running a classifier over sampled episodes, a batch at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from models import pipeline
from models.episode import Episode
from models.evaluation.episodes import Episodes, Protocol, sample_episodes
from models.heads import ridge
from models.options import Options
from models.vectors import Flags, Floats, Integers

# Small enough to stay in the processor's cache, and for a slow method to report progress.
BATCH_FLOATS = 1 << 20

Projected = Callable[[], Floats]
Predictor = Callable[[Episode, Floats, Projected], Integers]
"""Labels (B, q) from a batch of episodes, their queries (B, q, d), and those projected on request."""


@dataclass(frozen=True)
class Dataset:
    """Labelled data, held as one episode whose support is every row.

    `query_features` stand for the rows where they are queries, if the rows themselves do not.
    """

    whole: Episode
    class_names: tuple[str, ...]
    query_features: Floats | None = None

    def sample(self, protocol: Protocol) -> Episodes:
        return sample_episodes(self.whole.labels, self.class_names, protocol)

    def batch(self, episodes: Episodes) -> tuple[Episode, Floats]:
        """The pipeline's input for these episodes, and their queries. It holds no query label."""
        episode = self.whole.select(episodes.support, episodes.support_labels, episodes.named_as)
        return episode, self._as_queries[episodes.queries]

    def projected_queries(self, episodes: Episodes) -> Floats:
        """Each row is a query in many episodes, but is projected only once."""
        return self._projected[episodes.queries]

    @property
    def _as_queries(self) -> Floats:
        return self.whole.support if self.query_features is None else self.query_features

    @cached_property
    def _projected(self) -> Floats:
        return ridge.project(self._as_queries, self.whole.base)


@dataclass(frozen=True)
class Outcome:
    """Which queries were right, (E, q), and the time spent in the predictor."""

    correct: Flags
    seconds: float


def by_pipeline(options: Options) -> Predictor:
    """The pipeline as it is served, with these options."""
    return lambda episode, rows, projected: pipeline.fit(episode, options).predict(rows, projected()).labels


def score(
    dataset: Dataset,
    episodes: Episodes,
    predict: Predictor,
    progress: Callable[[int], None] = lambda done: None,
) -> Outcome:
    """Classify every episode, telling `progress` after each batch how many are done."""
    rows = episodes.support.shape[1] + episodes.queries.shape[1]
    size = max(1, BATCH_FLOATS // (rows * dataset.whole.support.shape[1]))
    correct, seconds = [], 0.0
    for start in range(0, len(episodes), size):
        chunk = episodes[start : start + size]
        episode, queries = dataset.batch(chunk)
        started = time.perf_counter()
        labels = predict(episode, queries, partial(dataset.projected_queries, chunk))
        seconds += time.perf_counter() - started
        correct.append(labels == chunk.query_labels)
        progress(start + len(chunk))
    return Outcome(np.concatenate(correct), seconds)
