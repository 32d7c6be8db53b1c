"""A linear head fine-tuned by gradient steps, as in Meta-Transfer Learning (Sun et al. 2019).

MTL starts from meta-learned weights, which exist only for a fixed number of classes. We start
from the class means.
"""

from models.heads import prototype
from models.heads.affine import AffineHead, check_size
from models.vectors import Floats, Integers, one_hot

STEPS = 100
# MTL's rate of 0.01, for weights that carry the cosine scale.
LEARNING_RATE = 0.01 * prototype.SCALE**2


def fit(features: Floats, labels: Integers, n_way: int, *, seed: int) -> AffineHead:
    """Descend the class-balanced cross-entropy of unit features (n, d) with labels (n,)."""
    check_size(len(features), n_way)
    targets = one_hot(labels, n_way)
    shares = (targets / (n_way * targets.sum(axis=0))).sum(axis=1, keepdims=True)
    head = prototype.fit(features, labels, n_way, seed=seed)
    for _ in range(STEPS):
        errors = shares * (head.predict_proba(features) - targets)
        head = AffineHead(head.weights - LEARNING_RATE * errors.T @ features)
    return head
