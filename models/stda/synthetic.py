"""Synthetic features: anchored prototypes, plus variation borrowed from base classes."""

import numpy as np

from models.episode import Episode
from models.heads.kernel import KernelHead
from models.stda.anchors import BETWEEN_SHARE
from models.stda.base_set import BaseSet
from models.vectors import Floats, Integers, class_means, unit

NAME_STEP = 0.75
KEEP = 1.0
SPREAD = 0.8
DETAIL = 0.5
MIRROR = 1
_LEAST_VARIANCE = 0.02


def anchored_prototypes(episode: Episode, head: KernelHead) -> Floats:
    """Blend each class mean with its name's anchor, as the head blends their scores, (..., n_way, d)."""
    means, seen = class_means(episode.support, episode.labels, episode.n_way), episode.shots > 0
    if seen.any():
        centre = means[..., seen, :].mean(axis=-2, keepdims=True)
    else:
        centre = np.zeros_like(means) if episode.base is None else episode.base.mean
    # The head's directions give a lead of `name_share`; a true class mean gives the between-class variance.
    between = BETWEEN_SHARE * _variance(episode)[..., None, None]
    examples = (1 - KEEP * head.name_share)[..., None] * (means - centre) * seen[:, None]
    return unit(centre + examples + NAME_STEP * between * head.blend.directions)


def select_base_classes(episode: Episode, prototypes: Floats, name_used) -> Integers:
    """Eq. 1: the base class with the nearest name, or where the name is not used the nearest mean.

    The shape is (..., n_way). Without a base set every entry is -1.
    """
    base = episode.base
    if base is None:
        return np.full(prototypes.shape[:-1], -1)
    nearest: Integers = np.argmax(base.centre(prototypes) @ unit(base.means).T, axis=-1)
    if episode.names is None:
        return nearest
    by_name = np.argmax(base.centre_names(episode.names) @ base.centre_names(base.names).T, axis=-1)
    return np.where(name_used, by_name, nearest)


def generate(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """Spread `count` features around each prototype of one episode, (n_way, count, d)."""
    if episode.base is None:
        variation = rng.standard_normal((episode.n_way, count, prototypes.shape[-1]), dtype=np.float32)
    else:
        lenders, lender_of = np.unique(borrow_from, return_inverse=True)
        variation = np.stack([_borrow(episode.base, label, count, rng) for label in lenders])[lender_of]
        if MIRROR == 2:
            variation[:] = variation[np.arange(count) % len(variation), np.arange(count)]
    if count > 1:
        # Compactness (Eq. 6) is met in the mean, so the draw moves no class off its prototype.
        variation -= variation.mean(axis=1, keepdims=True)
    radius = SPREAD * np.sqrt((1 - BETWEEN_SHARE) * _variance(episode))
    size = np.sqrt(np.square(variation).sum(axis=-1, keepdims=True).mean(axis=1, keepdims=True))
    return unit(prototypes[:, None] + radius * variation / np.maximum(size, 1e-9))


def _borrow(base: BaseSet, label: int, count: int, rng: np.random.Generator) -> Floats:
    pool = base.centre(base.features[base.labels == label]) - base.means[label]
    mixed = rng.standard_normal((count, len(pool)), dtype=np.float32) @ pool
    decoded = mixed @ base.encoder @ base.decoder
    return decoded + DETAIL * (mixed - decoded)


def _variance(episode: Episode) -> Floats:
    """The total variance of the episode's features, (...); the base set's where examples are too few."""
    count = len(episode.labels)
    if count > 1:
        mean = episode.support.mean(axis=-2)
        variance = (1 - np.square(mean).sum(axis=-1)) * count / (count - 1)
    else:
        mean = np.zeros(1, np.float32) if episode.base is None else episode.base.mean
        variance = np.full(episode.batch_shape, 1 - mean @ mean)
    return np.maximum(variance, np.float32(_LEAST_VARIANCE))
