"""Means with 95% confidence intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    """A mean and the half width of its 95% interval, which one value alone cannot give."""

    mean: float
    half_width: float | None

    def __format__(self, spec: str) -> str:
        mean = format(self.mean, spec or ".2f")
        return mean if self.half_width is None else f"{mean} ± {self.half_width:.2f}"


def interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent values, one for each episode.

    For a paired comparison, pass the differences between two methods on the same episodes.
    """
    sample = np.asarray(values, dtype=np.float64)
    if sample.size == 1:
        return Interval(float(sample.mean()), None)
    standard_error = sample.std(ddof=1) / np.sqrt(sample.size)
    return Interval(float(sample.mean()), float(stdtrit(sample.size - 1, 0.975) * standard_error))
