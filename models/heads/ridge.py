"""Kernel ridge regression: the linear algebra of the kernel head."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from models.base_sets.base_set import BaseSet
from models.vectors import Doubles, Floats, Integers, one_hot

SHARPNESS = 1.0
# The prior variance of the intercept. It is small: the base mean is a better origin than a few examples give.
INTERCEPT = 0.02


def project(features: Floats, base: BaseSet | None) -> Floats:
    """Take wire features (..., d) to the unit vectors that `gram` compares."""
    return features if base is None else base.whiten(features)


def gram(left: Floats, right: Floats) -> Floats:
    """The similarity (..., n, m) of projected features (..., n, d) and (..., m, d), without `INTERCEPT`."""
    similarity = left @ right.mT
    similarity -= 1
    similarity *= SHARPNESS
    np.exp(similarity, out=similarity)
    similarity -= math.exp(-SHARPNESS)
    return similarity


@dataclass(frozen=True, kw_only=True)
class Regression:
    """Regress `one_hot(labels) * own + support @ directions.T + bias` on the projected support.

    Attributes:
        support: Wire features, (..., n, d).
        labels: (n,).
        base: What `project` needs.
        ridge: The noise variance of each row, (..., n).
        own: (..., n_way).
        directions: (..., n_way, d).
        bias: (..., n_way).
    """

    support: Floats
    labels: Integers
    base: BaseSet | None
    ridge: Floats
    own: Floats
    directions: Floats
    bias: Floats

    def pick(self, index: int) -> "Regression":
        """One regression of the batch."""
        batched = ("support", "ridge", "own", "directions", "bias")
        return replace(self, **{name: getattr(self, name)[index] for name in batched})

    def targets(self, rows: Integers | slice) -> Floats:
        """The targets of these support rows, (..., rows, n_way)."""
        indicators = one_hot(self.labels[rows], self.own.shape[-1]) * self.own[..., None, :]
        return indicators + self.support[..., rows, :] @ self.directions.mT + self.bias[..., None, :]


@dataclass(frozen=True)
class Solution:
    """A fitted regression.

    Attributes:
        predict: Evaluates it at projected features (..., q, d), giving (..., q, n_way).
        residuals: For support rows, each target less its prediction by a fit without that row,
            (..., rows, n_way).
    """

    predict: Callable[[Floats], Floats]
    residuals: Callable[[Integers], Floats]


Solver = Callable[[Regression], Solution]


def expansion(centres: Floats, coefficients: Floats, intercept: Floats) -> Callable[[Floats], Floats]:
    """`Solution.predict` from centres (..., m, d), coefficients (..., m, n_way) and (..., n_way)."""
    return lambda projected: gram(projected, centres) @ coefficients + intercept[..., None, :]


def solve(regression: Regression) -> Solution:
    """Solve exactly, in time cubic in the number of rows."""
    centres = project(regression.support, regression.base)
    system = np.add(gram(centres, centres), INTERCEPT, dtype=np.float64)
    diagonal = np.arange(len(regression.labels))
    system[..., diagonal, diagonal] += regression.ridge
    dual = np.linalg.solve(system, regression.targets(slice(None)))

    @cache
    def precisions() -> Doubles:
        return np.linalg.inv(system).diagonal(0, -2, -1).copy()

    def residuals(rows: Integers) -> Floats:
        return (dual[..., rows, :] / precisions()[..., rows, None]).astype(np.float32)

    intercept = INTERCEPT * dual.sum(axis=-2)
    return Solution(expansion(centres, dual.astype(np.float32), intercept.astype(np.float32)), residuals)
