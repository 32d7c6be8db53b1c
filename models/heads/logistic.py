"""Multinomial logistic regression, by scikit-learn."""

from sklearn.linear_model import LogisticRegression

from models.heads.affine import AffineHead, fit_estimator
from models.vectors import Floats, Integers

# Unit features are short, so scikit-learn's default of 1 would leave the fit nearly flat.
C = 10.0


def fit(features: Floats, labels: Integers, n_way: int, *, seed: int) -> AffineHead:
    """Fit to unit features (n, d) with labels (n,)."""
    return fit_estimator(LogisticRegression(C=C, max_iter=1000), features, labels, n_way)
