"""The heads other than the kernel head. Each fits unit features (n, d) with labels (n,) below `n_way`."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from models.choices import HeadName
from models.errors import LimitExceeded
from models.vectors import Floats, Integers, class_means, one_hot, unit

# Each iteration of a fit touches every pair of a training row and a class.
MAX_ROWS_TIMES_CLASSES = 5_000_000
# Unit features are short, so scikit-learn's default of 1 would leave the fit nearly flat.
C = 10.0
# These turn cosines and margins into logits. They never change a label.
COSINE_SCALE, MARGIN_SCALE = 15.0, 4.0
# MTL's steps, and its rate of 0.01 for weights that carry the cosine scale.
STEPS, LEARNING_RATE = 100, 0.01 * COSINE_SCALE**2

PredictProba = Callable[[Floats], Floats]  # queries (q, d) to probabilities (q, n_way)


def logistic(features: Floats, labels: Integers, n_way: int) -> PredictProba:
    """Multinomial logistic regression."""
    return _fit_estimator(LogisticRegression(C=C, max_iter=1000), features, labels, n_way, 1.0)


def svm(features: Floats, labels: Integers, n_way: int) -> PredictProba:
    """A linear one-against-the-rest support vector machine."""
    # The dual solver draws from a random generator that all threads share; the primal draws none.
    return _fit_estimator(LinearSVC(C=C, dual=False, random_state=0), features, labels, n_way, MARGIN_SCALE)


def knn(features: Floats, labels: Integers, n_way: int) -> PredictProba:
    """The nearest neighbour by cosine. It favours classes with more rows."""
    order = np.argsort(labels, kind="stable")
    rows, starts = features[order], np.searchsorted(labels[order], np.arange(n_way))
    return lambda queries: softmax(COSINE_SCALE * np.maximum.reduceat(queries @ rows.T, starts, 1), axis=1)


def prototype(features: Floats, labels: Integers, n_way: int) -> PredictProba:
    """The nearest class mean by cosine, after ProtoNet (Snell et al. 2017)."""
    return _affine(COSINE_SCALE * unit(class_means(features, labels, n_way)))


def linear(features: Floats, labels: Integers, n_way: int) -> PredictProba:
    """Gradient descent on the class-balanced cross-entropy, as in Meta-Transfer Learning (Sun et al. 2019).

    MTL's first weights are meta-learned for a fixed number of classes. Ours are the class means.
    """
    _check_size(len(features), n_way)
    targets = one_hot(labels, n_way)
    shares = (targets / (n_way * targets.sum(axis=0))).sum(axis=1, keepdims=True)
    weights = COSINE_SCALE * unit(class_means(features, labels, n_way))
    for _ in range(STEPS):
        errors = shares * (_affine(weights)(features) - targets)
        weights = weights - LEARNING_RATE * errors.T @ features
    return _affine(weights)


HEADS: dict[HeadName, Callable[[Floats, Integers, int], PredictProba]] = {
    "logistic": logistic,
    "svm": svm,
    "knn": knn,
    "prototype": prototype,
    "linear": linear,
}


def _affine(weights: Floats, biases: Floats | float = 0.0) -> PredictProba:
    return lambda queries: softmax(queries @ weights.T + biases, axis=-1)


def _check_size(n_rows: int, n_way: int) -> None:
    """Refuse an iterative fit that would hold a worker for many minutes."""
    if n_rows * n_way > MAX_ROWS_TIMES_CLASSES:
        raise LimitExceeded(
            f"This classifier fits at most {MAX_ROWS_TIMES_CLASSES:,} training features times "
            f"classes, but the episode has {n_rows:,} (real and synthetic) times {n_way:,}. "
            "Use the 'kernel' or 'prototype' classifier."
        )


def _fit_estimator(
    estimator: LogisticRegression | LinearSVC, features: Floats, labels: Integers, n_way: int, scale: float
) -> PredictProba:
    """Fit an L2-penalised scikit-learn model with classes weighted equally; scale its scores."""
    _check_size(len(features), n_way)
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
    return _affine((scale * weights).astype(np.float32), (scale * biases).astype(np.float32))
