"""An episode: the support features and class names that a classifier is fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from models.base_sets.base_set import BaseSet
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

    def select(self, rows: Integers, labels: Integers, classes: Integers) -> "Episode":
        """Take support rows (..., n) under new labels (n,), with the names of `classes` (..., n_way)."""
        names, named = None if self.names is None else self.names[classes], self.has_name[classes]
        support, n_way = self.support[rows], classes.shape[-1]
        return replace(self, support=support, labels=labels, n_way=n_way, names=names, named=named)
