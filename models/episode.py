"""What the pipeline is given: an episode, and the options for solving it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from models.base_sets.base_set import BaseSet
from models.choices import HeadName, Method, Transduction
from models.options import DEFAULT, PaperSettings
from models.vectors import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Episode:
    """Labelled features and class names. `...` is an optional batch of episodes that share labels.

    Attributes:
        support: Unit features in the wire space, (..., n, d). `n` may be zero.
        labels: The class of each support row, (n,), below `n_way`.
        n_way: The number of classes, those without examples included.
        names: One vector a class, (..., n_way, s), from the base set's name encoder.
        named: Which classes have a name vector, (..., n_way). `None` means all of them.
        base: The base set of this feature space, if there is one.
        text_slice: The features that share a space with `names`, if `names` come from the
            backbone's own text tower.
    """

    support: Floats
    labels: Integers
    n_way: int
    names: Floats | None = None
    named: Flags | None = None
    base: BaseSet | None = None
    text_slice: slice | None = None

    @property
    def shots(self) -> Integers:
        """The number of examples of each class, (n_way,)."""
        return np.bincount(self.labels, minlength=self.n_way)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes: empty for a single episode."""
        return self.support.shape[:-2]

    @property
    def has_name(self) -> Flags:
        """Which classes have a name vector, (..., n_way)."""
        present = self.names is not None and (True if self.named is None else self.named)
        return np.broadcast_to(present, (*self.batch_shape, self.n_way))

    def pick(self, index: tuple[int, ...]) -> "Episode":
        """Return one episode of the batch."""
        names = None if self.names is None else self.names[index]
        return replace(self, support=self.support[index], names=names, named=self.has_name[index])


Generator = Callable[[Episode, Floats, Integers, int, np.random.Generator], Floats]
"""Makes synthetic wire features (n_way, count, d) from one episode, its prototypes (n_way, d),
the base class that each class borrows from (n_way,), the count and a source of randomness."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to solve an episode.

    Attributes:
        method: Where synthetic features and name anchors come from. `none` ignores names.
        classifier: The head.
        transductive: Let the queries of a batch inform each other.
        transduction: `mixture` estimates the class mix of the queries; `kmeans` is the paper's
            rectification, which assumes that every class is among them.
        count: Synthetic features for each class.
        seed: Seeds the synthetic features and the heads that need randomness.
        paper: The settings of method `stda-paper`.
        generate: Replaces the method's generator, for ablations.
    """

    method: Method = "stda"
    classifier: HeadName = "kernel"
    transductive: bool = False
    transduction: Transduction = "mixture"
    count: int = 30
    seed: int = 0
    paper: PaperSettings = DEFAULT
    generate: Generator | None = None
