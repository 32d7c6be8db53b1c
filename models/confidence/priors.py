"""The tuned numbers: what to expect of a classifier before its own examples can say.

`benchmarks/confidence.py --tune-on` fits them; docs/confidence.md says on what.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Priors:
    """
    Attributes:
        sharpness: The coefficients of `temperature.covariates`, whose sum is the log of the factor on scores.
        name_weight: What a name's response is worth beside the look of many examples.
        within_share: The variance within a class, as a share of the distance to the nearest other class.
    """

    sharpness: tuple[float, ...] = (0.24, -0.4, 0.79, 0.5, 0.3, 1.0)
    name_weight: float = 2.0
    within_share: float = 0.8


DEFAULT = Priors()
