"""What a head must offer for its confidence to be estimated."""

from typing import Protocol

import numpy as np

from models.vectors import Floats, Integers

MOST_HELD_OUT = 1000  # a temperature and a quantile are well measured by this many rows


class Scorer(Protocol):
    """A fitted head of one episode. Scores regress one-hot labels: about 1 for the right class, else 0."""

    def scores(self, queries: Floats, /) -> Floats:
        """Score unit queries (q, d) as (q, n_way)."""

    def held_out(self, rows: Integers, /) -> Floats:
        """Score each of these support rows as if it had been left out of the fit, (len(rows), n_way)."""


def spread_rows(labels: Integers, eligible: Integers) -> Integers:
    """At most `MOST_HELD_OUT` of the eligible rows, spread evenly over the classes."""
    ordered = eligible[np.argsort(labels[eligible], kind="stable")]
    count = min(len(ordered), MOST_HELD_OUT)
    return ordered[np.arange(count) * len(ordered) // max(count, 1)]
