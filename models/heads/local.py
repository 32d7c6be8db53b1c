"""Kernel ridge regression for supports too large to solve exactly, in time and memory linear in their size.

A linear regression on all rows gives a first estimate. The kernel then corrects it from the query's nearest
rows alone, which carry nearly all the weight in the exact solution too. Landmark (Nystrom) approximations of
similar cost lost 2 to 6 points on 200-shot WRN features; docs/classifiers.md has what this one loses.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from models.heads import ridge
from models.vectors import Floats, Integers

NEIGHBOURS = 1024
# Leave-one-out scores come by the thousand, and each costs the cube of this number.
HELD_OUT_NEIGHBOURS = 384
# The prior variance of a linear coefficient: about half of the kernel's own linear term.
LINEAR_VARIANCE = 0.2
_ROWS_AT_ONCE = 4096
_QUERIES_AT_ONCE = 128


def solve(regression: ridge.Regression) -> ridge.Solution:
    """Solve one episode approximately. The work on the kernel is left until a query comes."""
    count, dim = len(regression.labels), ridge.project(regression.support[:1], regression.base).shape[1]
    design = np.ones((count, dim + 1), np.float32)
    precision = np.diag([1 / LINEAR_VARIANCE] * dim + [1 / ridge.INTERCEPT])
    moments = np.zeros((dim + 1, len(regression.own)))
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        design[rows, :-1] = ridge.project(regression.support[rows], regression.base)
        scale = regression.ridge[rows, None] ** -0.5
        scaled = design[rows] * scale
        precision += scaled.T @ scaled
        moments += scaled.T @ (regression.targets(rows) * scale)
    covariance = np.linalg.inv(precision)
    fit = _Fit(regression, design, (covariance @ moments).astype(np.float32), covariance.astype(np.float32))
    return ridge.Solution(fit.predict, fit.residuals)


@dataclass(frozen=True)
class _Fit:
    """`design` (n, d + 1) is the projected support and a column of ones; `linear` holds its coefficients."""

    regression: ridge.Regression
    design: Floats
    linear: Floats
    covariance: Floats

    def predict(self, projected: Floats) -> Floats:
        averaged, unexplained = self._interpolate(projected, NEIGHBOURS)
        return averaged + unexplained @ self.linear

    def residuals(self, rows: Integers) -> Floats:
        own, targets = self.design[rows], self.regression.targets(rows)
        averaged, unexplained = self._interpolate(own[:, :-1], HELD_OUT_NEIGHBOURS, rows)
        # Take each row out of the linear regression as well.
        pull = own @ self.covariance / self.regression.ridge[rows, None]
        influence = (pull * unexplained).sum(axis=1) / (1 - (pull * own).sum(axis=1))
        linear = unexplained @ self.linear - influence[:, None] * (targets - own @ self.linear)
        residuals: Floats = targets - averaged - linear
        return residuals

    def _interpolate(
        self, projected: Floats, neighbours: int, without: Integers | None = None
    ) -> tuple[Floats, Floats]:
        """Neighbours' weighted targets (q, n_way), and what they miss of the queries' design (q, d + 1)."""
        regression, centres = self.regression, self.design[:, :-1]
        unexplained = np.pad(projected, ((0, 0), (0, 1)), constant_values=1)
        by_class = np.empty((len(projected), len(regression.own)), np.float32)
        wire = np.empty((len(projected), regression.support.shape[1]), np.float32)
        for start in range(0, len(projected), _QUERIES_AT_ONCE):
            for index, cosines in enumerate(projected[start : start + _QUERIES_AT_ONCE] @ centres.T, start):
                if without is not None:
                    cosines[without[index]] = -np.inf
                nearest = np.sort(np.argpartition(cosines, -neighbours)[-neighbours:])
                near = self.design[nearest]
                weights = _weights(near[:, :-1], regression.ridge[nearest], projected[index])
                unexplained[index] -= weights @ near
                by_class[index] = np.bincount(regression.labels[nearest], weights, len(regression.own))
                wire[index] = weights @ regression.support[nearest]
        averaged = by_class * regression.own + wire @ regression.directions.T
        return averaged + by_class.sum(axis=1, keepdims=True) * regression.bias, unexplained


def _weights(centres: Floats, noise: Floats, query: Floats) -> Floats:
    """How much each of these rows counts in a kernel regression on them alone."""
    system = ridge.gram(centres, centres)
    system[np.diag_indices(len(centres))] += noise
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    weights: Floats = cho_solve(factor, ridge.gram(centres, query[None])[:, 0], check_finite=False)
    return weights
