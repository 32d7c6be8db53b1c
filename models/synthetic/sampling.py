"""The steps from prototypes to synthetic features that all methods share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.episode import Episode
from models.heads.kernel import KernelHead
from models.options import Options
from models.synthetic.transduction import rectify
from models.vectors import Flags, Floats, Integers, unit

Generator = Callable[[Episode, Floats, Integers, int, np.random.Generator], Floats]
"""Makes synthetic wire features (n_way, count, d) from one episode, its prototypes (n_way, d),
the base class that each class borrows from (n_way,), the count and a source of randomness."""


@dataclass(frozen=True)
class Augmented:
    """Synthetic wire features (..., n_way, count, d) and their prototypes (..., n_way, d).

    `base_classes` (..., n_way) indexes the base set's `class_names`; it is -1 without a base set.
    """

    features: Floats
    prototypes: Floats
    base_classes: Integers
    name_used: Flags


Augment = Callable[[Episode, KernelHead, Options, Floats | None], Augmented]
"""A method. Its last argument is the queries, which it reads only if `options.transductive`."""


def sample(
    episode: Episode,
    head: KernelHead,
    options: Options,
    queries: Floats | None,
    prototypes: Floats,
    name_used: Flags,
    generate: Generator,
) -> Augmented:
    """Rectify the prototypes if asked to, choose their base classes, and generate for each episode."""
    if options.transductive and queries is not None:
        prototypes = rectify(episode, head, prototypes, queries, options.transduction)
    base_classes = _select_base_classes(episode, prototypes, name_used)
    features = np.empty((*prototypes.shape[:-1], options.count, prototypes.shape[-1]), np.float32)
    for index in np.ndindex(episode.batch_shape):
        # Seeded afresh, so that an episode's place in a batch changes nothing.
        rng = np.random.default_rng(options.seed)
        features[index] = generate(
            episode.pick(index), prototypes[index], base_classes[index], options.count, rng
        )
    return Augmented(features, prototypes, base_classes, name_used)


def _select_base_classes(episode: Episode, prototypes: Floats, name_used: Flags) -> Integers:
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
