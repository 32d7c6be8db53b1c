"""How much an image looks like any known class, as a p-value, from no negative examples.

An image's best resemblance is ranked among those of the left-out examples. While they are few, a Student
curve fitted to them, with a prior, stands in for the ranks; with none, the prior alone does.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from models.confidence import resemblance
from models.confidence.held_out import HeldOut
from models.confidence.priors import Priors
from models.episode import Episode
from models.vectors import Flags, Floats

Doubles = NDArray[np.float64]

# How many left-out examples each prior is worth.
LOCATION_ROWS = 0.3
SPREAD_ROWS = 4.0
FREEDOM_ROWS = 10
CURVE_ROWS = 100.0


@dataclass(frozen=True)
class Familiarity:
    """The distribution of the best resemblance among images of the known classes."""

    resemblance: resemblance.Resemblance
    observed: Doubles  # of the left-out examples, sorted
    location: float
    spread: float

    def __call__(self, queries: Floats) -> Doubles:
        """The share of known images that look less familiar than each unit query (q, d) does."""
        if np.isinf(self.resemblance.levels).all():
            return np.ones(len(queries))
        best = self.resemblance(queries).max(axis=-1).astype(np.float64)
        count = len(self.observed)
        curve: Doubles = stdtr(count + FREEDOM_ROWS, (best - self.location) / self.spread)
        if not count:
            return curve
        knots = np.r_[self.observed[0] - self.spread, self.observed, self.observed[-1] + self.spread]
        ranks = np.interp(best, knots, np.linspace(0, 1, count + 2))
        return (count * ranks + CURVE_ROWS * curve) / (count + CURVE_ROWS)


def fit(episode: Episode, held: HeldOut, name_used: Flags, priors: Priors) -> Familiarity:
    measure, scores = resemblance.fit(episode, held, name_used, priors)
    observed = np.sort(scores.max(axis=1)).astype(np.float64)
    count = len(observed)
    if not count:
        return Familiarity(measure, observed, 0.0, 1.0)
    location = observed.sum() / (count + LOCATION_ROWS)
    variance = (((observed - location) ** 2).sum() + SPREAD_ROWS) / (count - 1 + SPREAD_ROWS)
    return Familiarity(measure, observed, location, np.sqrt(variance * (1 + 1 / count)))
