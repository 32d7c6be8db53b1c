"""What the heads with one weight vector a class have in common."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from models.errors import LimitExceeded
from models.vectors import Floats, Integers

# Each iteration of a fit touches every pair of a training row and a class.
MAX_ROWS_TIMES_CLASSES = 5_000_000


@dataclass(frozen=True)
class AffineHead:
    """A softmax over `queries @ weights.T + biases`."""

    weights: Floats  # (N, d)
    biases: Floats | float = 0.0  # (N,)

    def predict_proba(self, queries: Floats) -> Floats:
        """Class probabilities (q, N) of queries (q, d)."""
        probabilities: Floats = softmax(queries @ self.weights.T + self.biases, axis=-1)
        return probabilities


def check_size(n_rows: int, n_way: int) -> None:
    """Refuse an iterative fit that would hold a worker for many minutes."""
    if n_rows * n_way > MAX_ROWS_TIMES_CLASSES:
        raise LimitExceeded(
            f"This classifier fits at most {MAX_ROWS_TIMES_CLASSES:,} training features times "
            f"classes, but the episode has {n_rows:,} (real and synthetic) times {n_way:,}. "
            "Use the 'kernel' or 'prototype' classifier."
        )


def fit_estimator(
    estimator: LogisticRegression | LinearSVC,
    features: Floats,
    labels: Integers,
    n_way: int,
    *,
    scale: float = 1.0,
) -> AffineHead:
    """Fit an L2-penalised scikit-learn model with classes weighted equally; scale its scores."""
    check_size(len(features), n_way)
    rows, basis = features.astype(np.float64), None
    if len(rows) < rows.shape[1] // 4:
        # The optimum lies in the span of the rows, where the solver has far fewer unknowns.
        basis, triangle = np.linalg.qr(rows.T)
        rows = triangle.T
    # One example a class is normal here. The filter stays, as `catch_warnings` is not safe among threads.
    warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%", module="sklearn")
    estimator.fit(rows, labels, sample_weight=compute_sample_weight("balanced", labels))
    weights = estimator.coef_ if basis is None else estimator.coef_ @ basis.T
    biases = estimator.intercept_
    if n_way == 2:  # scikit-learn keeps only the difference between the two classes
        weights, biases = np.vstack([-weights, weights]) / 2, np.hstack([-biases, biases]) / 2
    return AffineHead((scale * weights).astype(np.float32), (scale * biases).astype(np.float32))
