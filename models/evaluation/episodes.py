"""Drawing evaluation episodes from labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from models.errors import InvalidInput
from models.vectors import Integers, class_rows

QueryMix = Literal["equal", "dirichlet", "one-class"]

USUAL_QUERIES = 15
DIRICHLET_CONCENTRATION = 2.0  # Veilleux et al. 2021


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The shape of the episodes.

    `shots` is repeated across the classes, so (1, 50) gives half of them 1 example and half 50.
    `queries` counts for each class, on average under `dirichlet` and for the only queried class
    under `one-class`; None means 15, or as many as the smallest class can spare.
    """

    n_way: int = 5
    shots: tuple[int, ...] = (1,)
    queries: int | None = None
    episodes: int = 600
    query_mix: QueryMix = "equal"
    swap_names: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Episodes:
    """E episodes of N classes, as indices into the data. Labels count from 0 in each episode."""

    classes: Integers  # (E, N)
    named_as: Integers  # (E, N) the class whose name each one is given
    support: Integers  # (E, n)
    support_labels: Integers  # (n,) sorted, and the same in every episode
    queries: Integers  # (E, q)
    query_labels: Integers  # (E, q)

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, which: slice | Integers) -> Self:
        return replace(
            self,
            classes=self.classes[which],
            named_as=self.named_as[which],
            support=self.support[which],
            queries=self.queries[which],
            query_labels=self.query_labels[which],
        )

    @property
    def n_way(self) -> int:
        """The number of classes in an episode."""
        return int(self.classes.shape[1])

    @property
    def shots(self) -> Integers:
        """The number of examples of each label, (N,)."""
        return np.bincount(self.support_labels, minlength=self.n_way)

    def with_at_most(self, k_shot: int) -> Self:
        """The same classes and queries, keeping only the first `k_shot` examples of a class."""
        labels = self.support_labels
        kept = np.arange(len(labels)) - np.searchsorted(labels, labels) < k_shot
        return replace(self, support=self.support[:, kept], support_labels=labels[kept])


def sample_episodes(labels: Integers, names: Sequence[str], protocol: Protocol) -> Episodes:
    """Draw episodes from rows whose classes are `names[labels]`. No row recurs in an episode."""
    sizes = np.bincount(labels, minlength=len(names))
    per_class = _queries_per_class(sizes, names, protocol)
    rows_of = class_rows(labels, len(names))
    shots = np.resize(protocol.shots, protocol.n_way)
    slots = np.arange(protocol.n_way)
    rng = np.random.default_rng(protocol.seed)
    classes, support, queries, query_labels = [], [], [], []
    for _ in range(protocol.episodes):
        chosen = rng.choice(len(names), protocol.n_way, replace=False)
        counts = _query_counts(protocol.query_mix, per_class, sizes[chosen] - shots, rng)
        drawn = [
            rng.choice(rows_of[index], size, replace=False)
            for index, size in zip(chosen, shots + counts, strict=True)
        ]
        classes.append(chosen)
        support.append(np.concatenate([rows[:k] for rows, k in zip(drawn, shots, strict=True)]))
        queries.append(np.concatenate([rows[k:] for rows, k in zip(drawn, shots, strict=True)]))
        query_labels.append(np.repeat(slots, counts))
    return Episodes(
        classes=np.stack(classes),
        named_as=np.roll(classes, int(protocol.swap_names), axis=1),
        support=np.stack(support),
        support_labels=np.repeat(slots, shots),
        queries=np.stack(queries),
        query_labels=np.stack(query_labels),
    )


def _queries_per_class(sizes: Integers, names: Sequence[str], protocol: Protocol) -> int:
    if protocol.n_way > len(names):
        raise InvalidInput(
            f"{protocol.n_way} ways need as many classes, but the data has {len(names)}. Ask for fewer ways."
        )
    smallest, k_shot = int(sizes.argmin()), max(protocol.shots)
    spare = int(sizes[smallest]) - k_shot
    queries = protocol.queries or max(1, min(USUAL_QUERIES, spare))
    if queries > spare:
        raise InvalidInput(
            f"Class '{names[smallest]}' has {sizes[smallest]} images, but an episode needs "
            f"{k_shot + queries}: {k_shot} as examples and {queries} as queries. "
            "Ask for fewer shots or queries, or add images."
        )
    return queries


def _query_counts(mix: QueryMix, per_class: int, spare: Integers, rng: np.random.Generator) -> Integers:
    n_way = len(spare)
    if mix == "equal":
        return np.full(n_way, per_class)
    if mix == "one-class":
        return np.where(np.arange(n_way) == rng.integers(n_way), per_class, 0)
    total = per_class * n_way
    shares = rng.dirichlet(np.full(n_way, DIRICHLET_CONCENTRATION))
    edges = np.rint(np.cumsum(shares) * total).astype(np.int64)
    counts: Integers = np.minimum(np.diff(edges, prepend=0), spare)
    # What a small class cannot supply comes from the rows that the others have left.
    counts += rng.multivariate_hypergeometric(spare - counts, total - counts.sum())
    return counts
