"""How much each example and each class counts in the kernel head, so that no class wins by its size."""

from dataclasses import dataclass

import numpy as np

from models.anchors.directions import BETWEEN_SHARE
from models.copies import count_exact_copies
from models.episode import Episode
from models.heads.ridge import SHARPNESS
from models.vectors import Floats, class_means

# The ridge, as a share of the support's variance under the kernel, for classes as loose as usual.
RIDGE = 0.65
# Regression on n examples of such a class gives a new image of it n / (n + HALF_SHOTS) of its target.
HALF_SHOTS = 13.0
# The part of HALF_SHOTS that is due to the ridge. The rest is variation within the class.
RIDGE_SHARE = 0.32
# A class with more than this many times the others' examples has its ridge raised in proportion.
DOMINANCE = 2.0
# The usual looseness counts as this many examples.
PRIOR_EXAMPLES = 4
_LEAST_VARIANCE = 0.02


@dataclass(frozen=True)
class Balance:
    """The weights of the examples and of the classes.

    Attributes:
        ridge: The noise variance of each support row, (..., n).
        shrinkage: The share of its target that a new image of each class can expect, (..., n_way).
        held_out_correction: The relative rise in `shrinkage` from one example fewer.
    """

    ridge: Floats
    shrinkage: Floats
    held_out_correction: Floats


def weigh_examples(episode: Episode, means: Floats) -> Balance:
    """Weigh the support, whose class means are (..., n_way, d). Copies of an example count as one."""
    labels, copies = episode.labels, count_exact_copies(episode)
    distinct = class_means(np.reciprocal(copies)[..., None], labels, episode.n_way)[..., 0]
    shots = distinct * episode.shots.astype(np.float32)
    spread, looseness = _spread(episode, means, shots)
    damping = _damping(shots)
    # The variance within classes over that between them, relative to the usual. The power below damps it, or
    # small classes with little variance would be overconfident.
    noise = looseness * BETWEEN_SHARE / (1 - looseness * (1 - BETWEEN_SHARE))
    half = HALF_SHOTS * noise**0.6 * (1 + RIDGE_SHARE * (damping - 1))
    ridge = RIDGE * _on_grid(np.maximum(spread * looseness**2, _LEAST_VARIANCE))
    return Balance(
        ridge=ridge * damping[..., labels] * copies,
        shrinkage=shots / (shots + half),
        held_out_correction=half / (shots + half) / np.where(shots > 1.5, shots - 1, np.inf),
    )


def _spread(episode: Episode, means: Floats, shots: Floats) -> tuple[Floats, Floats]:
    """The support's variance under the kernel, and how loose its classes are, from 0 to 1; each (..., 1).

    Drawings differ far less from each other than photos do, and photos of one product less than those of
    one kind of animal. Looseness is the share of the variance that lies within classes, over the usual share.
    """
    count = shots.sum(axis=-1, keepdims=True)
    weights = shots / np.maximum(count, 1)
    mean = (weights[..., None, :] @ means)[..., 0, :]
    variance = (1 - np.square(mean).sum(axis=-1, keepdims=True)) * count / np.maximum(count - 1, 1)
    variance = np.maximum(variance, _LEAST_VARIANCE)
    within = np.maximum((shots * (1 - np.square(means).sum(axis=-1))).sum(axis=-1, keepdims=True), 0)
    freedom = count - int(np.count_nonzero(episode.shots))
    looseness = (within / variance / (1 - BETWEEN_SHARE) + PRIOR_EXAMPLES) / (freedom + PRIOR_EXAMPLES)
    if episode.base is not None:
        # Centring and scaling to unit length stretch the support by its distance from the base mean.
        variance /= variance + np.square(mean - episode.base.mean).sum(axis=-1, keepdims=True)
    return -np.expm1(-SHARPNESS * variance), np.minimum(looseness, 1)


def _damping(shots: Floats) -> Floats:
    """The factor on each class's ridge, which keeps one large class from dominating the regression."""
    n_others = (shots > 0).sum(axis=-1, keepdims=True, dtype=np.float32) - 1
    others = (shots.sum(axis=-1, keepdims=True) - shots) / np.maximum(n_others, 1)
    limit = DOMINANCE * np.where(n_others > 0, np.maximum(others, 1), np.inf)
    return _on_grid(np.maximum(shots / limit, 1))


def _on_grid(values: Floats) -> Floats:
    """Round to half-octaves, so that one more example seldom changes the ridge and forces a new solve."""
    rounded: Floats = np.exp2(np.round(2 * np.log2(values)) / 2)
    return rounded
