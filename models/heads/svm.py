"""A linear one-against-the-rest support vector machine, by scikit-learn."""

from sklearn.svm import LinearSVC

from models.heads.affine import AffineHead, fit_estimator
from models.vectors import Floats, Integers

C = 10.0
# Margins are not probabilities: a softmax at this scale keeps their order and is not calibrated.
SCALE = 4.0


def fit(features: Floats, labels: Integers, n_way: int, *, seed: int) -> AffineHead:
    """Fit to unit features (n, d) with labels (n,)."""
    # The dual solver draws from a random generator that all threads share; the primal draws none.
    estimator = LinearSVC(C=C, dual=False, random_state=0)
    return fit_estimator(estimator, features, labels, n_way, scale=SCALE)
