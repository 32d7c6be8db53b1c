"""Means with 95% confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from models.evaluation.report import Interval


def interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent values, one for each episode.

    For a paired comparison, pass the differences between two methods on the same episodes.
    """
    sample = np.asarray(values, dtype=np.float64)
    if sample.size == 1:
        return Interval(float(sample.mean()), None)
    standard_error = sample.std(ddof=1) / np.sqrt(sample.size)
    return Interval(float(sample.mean()), float(stdtrit(sample.size - 1, 0.975) * standard_error))
