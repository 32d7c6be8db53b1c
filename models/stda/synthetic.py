"""Synthetic features: anchored prototypes plus variation borrowed from base classes."""

import numpy as np

from models.episode import Episode
from models.heads.kernel import KernelHead
from models.vectors import Floats, Integers, class_means, unit


def anchored_prototypes(episode: Episode, head: KernelHead) -> Floats:
    """Move each class mean along its name's direction, (..., n_way, d)."""
    means = class_means(episode.support, episode.labels, episode.n_way)
    steps = (0.15 / np.sqrt(np.maximum(episode.shots, 1))).astype(np.float32)
    return unit(means + steps[:, None] * head.directions)


def select_base_classes(episode: Episode, prototypes: Floats) -> Integers:
    """Eq. 1: the base class that each class borrows from, (..., n_way); -1 without a base set."""
    base = episode.base
    if base is None:
        return np.full(prototypes.shape[:-1], -1)
    return np.argmax(base.centre(prototypes) @ unit(base.means).T, axis=-1)


def generate(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """Spread `count` features around each prototype of one episode, (n_way, count, d)."""
    noise = rng.standard_normal((episode.n_way, count, prototypes.shape[-1]), dtype=np.float32)
    return unit(prototypes[:, None] + 0.2 * unit(noise))
