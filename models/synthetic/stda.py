"""Synthetic features: anchored prototypes, plus variation borrowed from base classes."""

import math

import numpy as np

from models.anchors.directions import BETWEEN_SHARE
from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.heads.kernel import KernelHead
from models.vectors import Flags, Floats, Integers, class_means, spaced_rows, unit

# How far a prototype goes towards its name, where 1 would give the name the weight that the head gives it.
NAME_STEP = 0.75
# The spread of a class's synthetic features, relative to that expected of its real ones.
SPREAD = 0.8
# The variation that the encoder and the decoder cannot carry is borrowed directly, at this size.
DETAIL = 0.5
# How far one-shot prototypes move towards their common centre.
SHRINKAGE = 0.4
# With this many deviations of examples from their class means, half of the variation is the support's own.
HALF_DEVIATIONS = 20
_MOST_DEVIATIONS = 1000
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
    # A class leads by `name_share` along the head's direction, but by this much along its own mean.
    between = BETWEEN_SHARE * _variance(episode)[..., None, None]
    return unit(centre + examples + NAME_STEP * between * head.blend.directions)


def steadied(episode: Episode, prototypes: Floats) -> Floats:
    """Even out and shorten the distances of prototypes (..., n_way, d) from their centre, most at one shot.

    A lone example's distance is mostly noise, which a classifier would take for fact if it saw it 30 times.
    """
    centre = prototypes.mean(axis=-2, keepdims=True)
    lengths = np.maximum(np.linalg.norm(prototypes - centre, axis=-1, keepdims=True), 1e-6)
    doubt = 1 / np.maximum(episode.shots, 1, dtype=np.float32)[:, None]
    scale = (lengths.mean(axis=-2, keepdims=True) / lengths) ** doubt * (1 - SHRINKAGE * doubt)
    return unit(centre + scale * (prototypes - centre))


def select_base_classes(episode: Episode, prototypes: Floats, name_used: Flags) -> Integers:
    """Eq. 1: the base class with the nearest name, or where the name is not used the nearest mean.

    The shape is (..., n_way). Without a base set every entry is -1.
    """
    base = episode.base
    if base is None:
        return np.full(prototypes.shape[:-1], -1)
    by_mean: Integers = np.argmax(base.centre(prototypes) @ unit(base.means).T, axis=-1)
    if episode.names is None:
        return by_mean
    by_name = np.argmax(base.centre_names(episode.names) @ base.centre_names(base.names).T, axis=-1)
    return np.where(name_used, by_name, by_mean)


def generate(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """Spread `count` unit features around each prototype of one episode, (n_way, count, d)."""
    lenders, lender_of = np.unique(borrow_from, return_inverse=True)
    shape = (count, prototypes.shape[-1])
    borrowed = np.stack([_standardised(_variation(episode.base, label, shape, rng)) for label in lenders])
    # The support's own deviations from its class means take over as they grow in number.
    rows = spaced_rows(len(episode.labels), _MOST_DEVIATIONS)
    means = class_means(episode.support, episode.labels, episode.n_way)
    deviations = episode.support[rows] - means[episode.labels[rows]]
    freedom = len(episode.labels) - int(np.count_nonzero(episode.shots))
    share = freedom / (freedom + HALF_DEVIATIONS)
    own = _standardised(rng.standard_normal((count, len(rows)), dtype=np.float32) @ deviations)
    variation = math.sqrt(1 - share) * borrowed + math.sqrt(share) * own
    variation *= SPREAD * np.sqrt((1 - BETWEEN_SHARE) * _variance(episode))
    return unit(prototypes[:, None] + variation[lender_of])


def _standardised(variation: Floats) -> Floats:
    """Centre rows (count, d) and give them a mean squared length of one, unless they are mere rounding."""
    if len(variation) > 1:
        # Eq. 3 as a translation, and Eq. 6 met in the mean: the draw moves no class off its prototype.
        variation = variation - variation.mean(axis=0)
    return variation / max(float(np.linalg.norm(variation)) / math.sqrt(len(variation)), 1e-3)


def _variation(base: BaseSet | None, label: int, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Eq. 5 on a base class's deviations from its mean; plain noise where there are none to borrow."""
    if base is not None:
        pool = base.centre(base.features[base.labels == label]) - base.means[label]
        if np.linalg.norm(pool) > 1e-3:
            # Mixtures have the class's covariance and, unlike its rows, never repeat.
            mixed = rng.standard_normal((shape[0], len(pool)), dtype=np.float32) @ pool
            decoded = mixed @ base.encoder @ base.decoder
            borrowed: Floats = decoded + DETAIL * (mixed - decoded)
            return borrowed
    return rng.standard_normal(shape, dtype=np.float32)


def _base_mean(episode: Episode) -> Floats:
    return np.zeros(episode.support.shape[-1], np.float32) if episode.base is None else episode.base.mean


def _variance(episode: Episode) -> Floats:
    mean = _base_mean(episode)
    return total_variance(episode.support, otherwise=max(1 - float(mean @ mean), _LEAST_VARIANCE))
