"""The nearest class mean by cosine, after ProtoNet (Snell et al. 2017)."""

from models.heads.affine import AffineHead
from models.vectors import Floats, Integers, class_means, unit

# Turns cosines into logits. It sets the confidence and never changes a label.
SCALE = 15.0


def fit(features: Floats, labels: Integers, n_way: int, *, seed: int) -> AffineHead:
    """Average unit features (n, d) by their labels (n,)."""
    return AffineHead(SCALE * unit(class_means(features, labels, n_way)))
