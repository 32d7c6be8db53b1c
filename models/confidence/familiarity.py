"""How much an image looks like any known class, as a p-value, from no negative examples.

An image's best resemblance is ranked among those of the left-out examples. While they are few, a Student
curve fitted to them, with a prior, stands in for the ranks; with none, the prior alone does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, stdtr

from models.confidence import resemblance
from models.confidence.held_out import HeldOut
from models.confidence.priors import Priors, student_log_prior
from models.episode import Episode
from models.vectors import Doubles, Flags, Floats

# How many left-out examples each prior is worth.
LOCATION_ROWS = 0.3
FREEDOM_ROWS = 8
CURVE_ROWS = 100.0

LOG_SPREADS = np.linspace(-2.5, 1.5, 161)
SPREAD_DOUBT = 0.3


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
        blended: Doubles = (count * ranks + CURVE_ROWS * curve) / (count + CURVE_ROWS)
        return blended


def fit(episode: Episode, held: HeldOut, name_used: Flags, priors: Priors) -> Familiarity:
    measure, scores = resemblance.fit(episode, held, name_used, priors)
    observed = np.sort(scores.max(axis=1)).astype(np.float64)
    count = len(observed)
    if not count:
        return Familiarity(measure, observed, 0.0, 1.0)
    location = observed.sum() / (count + LOCATION_ROWS)
    # A class of two examples gives the same leave-one-out score twice, so it counts once.
    freedom = max(count - 1 - int((held.shots == 2).sum()), (count - 1) // 2)
    spread = _spread(float(observed.var()) * count / max(count - 1, 1), freedom)
    return Familiarity(measure, observed, location, spread * np.sqrt(1 + 1 / count))


def _spread(variance: float, freedom: int) -> float:
    """The posterior mean of the spread. Its prior is near 1, with tails that allow very similar examples."""
    log_likelihood = -freedom * (LOG_SPREADS + variance * np.exp(-2 * LOG_SPREADS) / 2)
    log_prior = student_log_prior(LOG_SPREADS, SPREAD_DOUBT)
    return float(softmax(log_likelihood + log_prior) @ np.exp(LOG_SPREADS))
