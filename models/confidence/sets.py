"""Prediction sets: the classes that a query may be, at a chosen coverage."""

import math
from dataclasses import dataclass

import numpy as np

from models.vectors import Flags, Floats

# The share of hard queries: this many for each that the names alone get wrong, and its minimum.
HARD_PER_ERROR, LEAST_HARD = 1.25, 0.2


@dataclass(frozen=True)
class Sets:
    """Turns probabilities into prediction sets, by the leave-one-out probabilities of the true class.

    Attributes:
        own: The probability that each left-out example gave its own class, sorted.
        untested: Which classes have no example that could be left out, (n_way,).
        name_accuracy: How often the names alone pick an example's class: a floor under the head's accuracy.
    """

    own: Floats
    untested: Flags
    name_accuracy: float

    def guaranteed(self, coverage: float) -> bool:
        if len(self.untested) == 1:
            return True
        return len(self.own) >= examples_needed(coverage) and not self.untested.any()

    def __call__(self, probabilities: Floats, coverage: float) -> Flags:
        """Which classes are in the set of each query (q, n_way). The best class always is."""
        if len(self.untested) > 1 and self.guaranteed(coverage):
            # The conformal quantile, of leave-one-out scores in place of a calibration set's.
            least = self.own[max(math.floor((1 - coverage) * (len(self.own) + 1) + 1e-9), 1) - 1]
        else:
            least = self._least_by_mass(probabilities, coverage)
        members: Flags = probabilities >= np.minimum(least, probabilities.max(axis=1, keepdims=True))
        return members

    def _least_by_mass(self, probabilities: Floats, coverage: float) -> Floats:
        """Without a conformal quantile: drop the least likely classes while their sum is small.

        Coverage is an average over queries. Easy queries are always covered, so the more of them there
        are, the more probability the others may drop.
        """
        hard = np.clip(HARD_PER_ERROR * (1 - self.name_accuracy), LEAST_HARD, 1)
        allowance = (1 - coverage) / hard
        ascending = np.sort(probabilities, axis=1)
        dropped = (ascending[:, :-1].cumsum(axis=1) <= allowance).sum(axis=1, keepdims=True)
        return np.take_along_axis(ascending, dropped, axis=1)


def examples_needed(coverage: float) -> int:
    """With fewer, even the worst left-out example is not rare enough to set the threshold."""
    return max(math.ceil(coverage / (1 - coverage) - 1e-9), 1)
