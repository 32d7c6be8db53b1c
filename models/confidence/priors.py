"""The tuned numbers: what to expect of a classifier before its own examples can say.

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
        name_weight: What a name's response is worth beside the look of many examples.
        within_share: The variance within a class, as a share of the distance to the nearest other class.
    """

    sharpness: tuple[float, ...] = (0.47, -0.36, 0.5, 0.15, 0.39, 1.0, 0.23, -0.26)
    name_weight: float = 3.0
    within_share: float = 0.85


DEFAULT = Priors()


def student_log_prior(errors: ArrayLike, scale: float) -> Doubles:
    """How far off a prior may be, up to a constant: mostly a little, but on unusual data by much."""
    return -(TAIL_FREEDOM + 1) / 2 * np.log1p(np.square(errors, dtype=np.float64) / scale**2 / TAIL_FREEDOM)
