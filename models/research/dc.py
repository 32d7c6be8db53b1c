"""Distribution Calibration (Yang, Liu and Xu 2021): each example borrows its nearest base classes' Gaussians.

Departures from the public code, which assumes long, non-negative features:

- Calibration happens in the wire space, and Tukey's transform is then applied to real and sampled features
  alike. The original averages transformed examples with untransformed base means.
- The transform keeps the sign, because most backbones have negative features.
- The constant that is added to every entry of the covariance is relative to the base classes' variance.
- The pipeline's count applies, where the original draws 750 features a class.
"""

import numpy as np

from models.episode import Episode
from models.heads.kernel import KernelHead
from models.options import Options
from models.synthetic.prototypes import anchored_prototypes
from models.synthetic.sampling import Augmented, sample
from models.vectors import Floats, Integers, class_means, unit

NEIGHBOURS = 2
ALPHA = 0.21


def transform(features: Floats) -> Floats:
    """Tukey's ladder of powers at one half, scaled back to unit length."""
    return unit(np.sign(features) * np.sqrt(np.abs(features)))


def augment(episode: Episode, head: KernelHead, options: Options, queries: Floats | None) -> Augmented:
    prototypes = anchored_prototypes(episode, head)
    return sample(episode, head, options, queries, prototypes, head.name_used, generate)


def generate(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """Sample (n_way, count, d) around the examples of one episode. Names and `borrow_from` play no part."""
    base = episode.base
    assert base is not None
    means = class_means(base.features, base.labels, len(base.class_names))
    samples = np.empty((episode.n_way, count, prototypes.shape[-1]), np.float32)
    for label, prototype in enumerate(prototypes):
        examples = episode.support[episode.labels == label]
        # Transduction moves the prototype, and the examples follow it.
        examples = examples + prototype - unit(examples.mean(axis=0)) if len(examples) else prototype[None]
        for index, example in enumerate(examples[:count]):
            nearest = np.argsort(np.linalg.norm(means - example, axis=1))[:NEIGHBOURS]
            centre = (example + means[nearest].sum(axis=0)) / (NEIGHBOURS + 1)
            drawn = samples[label, index :: len(examples)]
            drawn[:] = centre + _noise([base.features[base.labels == c] for c in nearest], len(drawn), rng)
    return unit(samples)


def _noise(classes: list[Floats], count: int, rng: np.random.Generator) -> Floats:
    """Draw from the classes' mean covariance through its low-rank factor, so no d x d matrix is formed."""
    factor = np.concatenate(
        [(rows - rows.mean(axis=0)) / (max(len(rows) - 1, 1) * len(classes)) ** 0.5 for rows in classes]
    )
    shared = (ALPHA * np.square(factor).sum(axis=0).mean()) ** 0.5
    normal = rng.standard_normal((count, len(factor) + 1), dtype=np.float32)
    noise: Floats = normal[:, 1:] @ factor + shared * normal[:, :1]
    return noise
