"""Running a classifier over sampled episodes, a batch at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from models import pipeline
from models.base_sets.base_set import BaseSet
from models.data.feature_files import LabelledFeatures
from models.episode import Episode, Options
from models.evaluation.episodes import Episodes
from models.heads import ridge
from models.vectors import Flags, Floats

# Small enough to stay in the processor's cache, and for a slow method to report progress.
BATCH_FLOATS = 1 << 20

Projected = Callable[[], Floats]
Predictor = Callable[[Episode, Floats, Projected], Floats]
"""Scores (B, q, n_way) from a batch of episodes, their queries (B, q, d), and those projected on request."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labelled features with what the pipeline may know about them. See `Episode` for the fields."""

    rows: LabelledFeatures
    query_features: Floats | None = None  # what stands for each row as a query, if not the row itself
    names: Floats | None = None  # (classes, s)
    named: Flags | None = None  # (classes,)
    base: BaseSet | None = None
    text_slice: slice | None = None

    def batch(self, episodes: Episodes) -> tuple[Episode, Floats]:
        """The pipeline's input for these episodes, and their queries. It holds no query label."""
        episode = Episode(
            support=self.rows.features[episodes.support],
            labels=episodes.support_labels,
            n_way=episodes.n_way,
            names=None if self.names is None else self.names[episodes.named_as],
            named=None if self.named is None else self.named[episodes.named_as],
            base=self.base,
            text_slice=self.text_slice,
        )
        return episode, self._as_queries[episodes.queries]

    def projected_queries(self, episodes: Episodes) -> Floats:
        """Each row is a query in many episodes, but is projected only once."""
        return self._projected[episodes.queries]

    @property
    def _as_queries(self) -> Floats:
        return self.rows.features if self.query_features is None else self.query_features

    @cached_property
    def _projected(self) -> Floats:
        return ridge.project(self._as_queries, self.base)


@dataclass(frozen=True)
class Outcome:
    """Which queries were right, (E, q), and the time spent in the solver."""

    correct: Flags
    seconds: float


def by_pipeline(options: Options) -> Predictor:
    """The service's own pipeline, with these options."""

    def solve(episode: Episode, queries: Floats, projected: Projected) -> Floats:
        return pipeline.classify(episode, queries, options, projected()).probabilities

    return solve


def score(
    dataset: Dataset,
    episodes: Episodes,
    solve: Predictor,
    progress: Callable[[int], None] = lambda done: None,
) -> Outcome:
    """Solve every episode, telling `progress` after each batch how many are done."""
    rows = episodes.support.shape[1] + episodes.queries.shape[1]
    size = max(1, BATCH_FLOATS // (rows * dataset.rows.features.shape[1]))
    correct, seconds = [], 0.0
    for start in range(0, len(episodes), size):
        chunk = episodes[start : start + size]
        episode, queries = dataset.batch(chunk)
        started = time.perf_counter()
        scores = solve(episode, queries, partial(dataset.projected_queries, chunk))
        seconds += time.perf_counter() - started
        correct.append(scores.argmax(axis=-1) == chunk.query_labels)
        progress(start + len(chunk))
    return Outcome(np.concatenate(correct), seconds)
