"""STDA's synthetic features: each prototype, plus variation that is borrowed from a base class."""

import math

import numpy as np

from models.anchors.directions import BETWEEN_SHARE
from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.heads.kernel import KernelHead
from models.options import Options
from models.synthetic.prototypes import anchored_prototypes, episode_variance, shrink
from models.synthetic.sampling import Augmented, sample
from models.vectors import Floats, Integers, class_means, spaced_rows, unit

# The spread of a class's synthetic features, relative to that expected of its real ones.
SPREAD = 0.8
# The variation that the encoder and the decoder lose is borrowed directly, at this size.
DETAIL = 0.5
# With this many deviations of examples from their class means, half of the variation is the support's own.
HALF_DEVIATIONS = 20
_MOST_DEVIATIONS = 1000


def augment(episode: Episode, head: KernelHead, options: Options, queries: Floats | None) -> Augmented:
    """Sample around the anchored prototypes. Their noise is reduced by transduction, or else by `shrink`."""
    prototypes = anchored_prototypes(episode, head)
    if not options.transductive:
        prototypes = shrink(episode, prototypes)
    return sample(episode, head, options, queries, prototypes, head.name_used, generate)


def generate(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """Spread `count` unit features around each prototype of one episode, (n_way, count, d)."""
    base_labels, positions = np.unique(borrow_from, return_inverse=True)
    shape = (count, prototypes.shape[-1])
    borrowed = np.stack([_standardised(_variation(episode.base, label, shape, rng)) for label in base_labels])
    # The support's own deviations from its class means take over as they grow in number.
    rows = spaced_rows(len(episode.labels), _MOST_DEVIATIONS)
    means = class_means(episode.support, episode.labels, episode.n_way)
    deviations = episode.support[rows] - means[episode.labels[rows]]
    freedom = len(episode.labels) - int(np.count_nonzero(episode.shots))
    share = freedom / (freedom + HALF_DEVIATIONS)
    own = _standardised(rng.standard_normal((count, len(rows)), dtype=np.float32) @ deviations)
    variation = math.sqrt(1 - share) * borrowed + math.sqrt(share) * own
    variation *= SPREAD * np.sqrt((1 - BETWEEN_SHARE) * episode_variance(episode))
    return unit(prototypes[:, None] + variation[positions])


def _standardised(variation: Floats) -> Floats:
    """Centre rows (count, d) and give them a mean squared length of one, unless they are nearly zero."""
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
