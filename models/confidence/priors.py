"""The tuned priors of calibration, which count most when the examples are few.

`benchmarks/confidence.py --tune-on` fits them; docs/confidence.md says on what.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from models.vectors import Doubles

TAIL_FREEDOM = 4


@dataclass(frozen=True, kw_only=True)
class Priors:
    """One set serves every backbone.

    Attributes:
        sharpness: The coefficients of `temperature.covariates`, whose sum is the log of the factor on scores.
        name_weight: The weight of a name's response, relative to the visual part with many examples.
        within_share: The variance within a class, as a share of the distance to the nearest other class.
    """

    sharpness: tuple[float, ...] = (0.47, -0.36, 0.5, 0.15, 0.39, 1.0, 0.23, -0.26)
    name_weight: float = 3.0
    within_share: float = 0.85


DEFAULT = Priors()


def student_log_prior(errors: ArrayLike, scale: float) -> Doubles:
    """The log density of Student's t, up to a constant. Its heavy tails allow for unusual data."""
    return -(TAIL_FREEDOM + 1) / 2 * np.log1p(np.square(errors, dtype=np.float64) / scale**2 / TAIL_FREEDOM)
