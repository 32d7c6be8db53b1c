"""Class prototypes: each class mean, moved towards its name's anchor."""

import numpy as np

from models.anchors.directions import BETWEEN_SHARE
from models.episode import Episode
from models.heads.kernel import KernelHead
from models.vectors import Floats, class_means, unit

# How far a prototype moves towards its name, where 1 would give the name the weight that the head gives it.
NAME_STEP = 0.75
# How far one-shot prototypes move towards their common centre.
SHRINKAGE = 0.4
_LEAST_VARIANCE = 0.02


def total_variance(features: Floats, *, otherwise: float) -> Floats:
    """The variance (...) of unit features (..., n, d), or `otherwise` if there are fewer than two."""
    count = features.shape[-2]
    if count < 2:
        return np.full(features.shape[:-2], otherwise, dtype=np.float32)
    variance = (1 - np.square(features.mean(axis=-2)).sum(axis=-1)) * count / (count - 1)
    return np.asarray(np.maximum(variance, _LEAST_VARIANCE), dtype=np.float32)


def anchored_prototypes(episode: Episode, head: KernelHead) -> Floats:
    """Blend each class mean with its name's anchor, as the head blends their scores, (..., n_way, d)."""
    means, seen = class_means(episode.support, episode.labels, episode.n_way), episode.shots > 0
    centre = means[..., seen, :].mean(axis=-2, keepdims=True) if seen.any() else _base_mean(episode)
    examples = (1 - head.name_share)[..., None] * (means - centre) * seen[:, None]
    # This converts from the head's scores, where a class's margin is `name_share`, to feature distances.
    between = BETWEEN_SHARE * episode_variance(episode)[..., None, None]
    return unit(centre + examples + NAME_STEP * between * head.blend.directions)


def shrink(episode: Episode, prototypes: Floats) -> Floats:
    """Even out and shorten the distances of prototypes (..., n_way, d) from their centre, most at one shot.

    One example's distance is mostly noise, and a classifier would overfit it from 30 synthetic copies.
    """
    centre = prototypes.mean(axis=-2, keepdims=True)
    lengths = np.maximum(np.linalg.norm(prototypes - centre, axis=-1, keepdims=True), 1e-6)
    noise_share = 1 / np.maximum(episode.shots, 1, dtype=np.float32)[:, None]
    scale = (lengths.mean(axis=-2, keepdims=True) / lengths) ** noise_share * (1 - SHRINKAGE * noise_share)
    return unit(centre + scale * (prototypes - centre))


def _base_mean(episode: Episode) -> Floats:
    return np.zeros(episode.support.shape[-1], np.float32) if episode.base is None else episode.base.mean


def episode_variance(episode: Episode) -> Floats:
    """The variance (...) of the support, or of the base set if there are fewer than two examples."""
    mean = _base_mean(episode)
    return total_variance(episode.support, otherwise=max(1 - float(mean @ mean), _LEAST_VARIANCE))
