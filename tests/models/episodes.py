"""Episodes for the tests of the pipeline: made-up ones with a text tower, and real WRN features."""

from dataclasses import replace
from functools import cache

import numpy as np

from models import pipeline
from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.options import Options
from models.vectors import unit

DIM, TEXT = 96, slice(0, 64)
_COMMON = unit(np.ones(DIM))


def made_up_world(n_way, rng, batch=()):
    """Class centres, and name vectors that point roughly at them within the text slice."""
    centres = unit(rng.normal(size=(*batch, n_way, DIM)))
    return centres, unit(unit(centres[..., TEXT]) + 0.8 * unit(rng.normal(size=(*batch, n_way, 64))))


def draw(centres, labels, rng):
    """Unit features around `centres[..., labels, :]`, with 30% of their variance between classes."""
    means = centres[..., labels, :]
    return unit(2 * _COMMON + means + 1.5 * unit(rng.normal(size=means.shape)))


@cache
def made_up_base():
    rng = np.random.default_rng(7)
    centres, names = made_up_world(40, rng)
    labels = np.arange(40).repeat(20)
    vectors = {f"base {index:02}": name for index, name in enumerate(names)}
    features, row_names = draw(centres, labels, rng), np.array(list(vectors))[labels].tolist()
    return BaseSet.build(features, row_names, vectors, space="made-up", name_encoder="made-up")


def made_up_episode(shots, *, queries=10, seed=0, batch=()):
    """An episode, its queries and their labels. `queries` is a count for each class, or for all."""
    rng, classes = np.random.default_rng(seed), np.arange(len(shots))
    centres, names = made_up_world(len(shots), rng, batch)
    labels, truth = classes.repeat(shots), classes.repeat(queries)
    support = draw(centres, labels, rng)
    episode = Episode(
        support=support, labels=labels, n_way=len(shots), names=names, base=made_up_base(), text_slice=TEXT
    )
    return episode, draw(centres, truth, rng), truth


def real_episodes(rows, names, base, shots, queries, count):
    """Like `made_up_episode`, a batch from `LabelledFeatures` whose classes are of one size."""
    rng, classes = np.random.default_rng(0), np.arange(len(shots))
    by_class = rows.features[np.argsort(rows.labels, kind="stable")].reshape(len(names), -1, base.mean.size)
    labels, truth = classes.repeat(shots), classes.repeat(queries)
    chosen = rng.random((count, len(names))).argsort()[:, : len(shots)]
    picks = rng.random((count, by_class.shape[1])).argsort()[:, : len(labels) + len(truth)]
    features = by_class[chosen[:, np.concatenate([labels, truth])], picks]
    support, asked = np.split(features, [len(labels)], axis=1)
    return (
        Episode(support=support, labels=labels, n_way=len(shots), names=names[chosen], base=base),
        asked,
        truth,
    )


def hits(episode, queries, truth, **options):
    return pipeline.fit(episode, Options(**options)).predict(queries).labels == truth


def renamed(episode, order):
    return replace(episode, names=episode.names[..., order, :])
