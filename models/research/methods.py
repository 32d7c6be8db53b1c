"""Classifying by a head that is trained on the support and on a method's synthetic features."""

import numpy as np

from models.choices import Method
from models.episode import Episode
from models.heads import kernel
from models.options import Options
from models.research import dc, paper
from models.research.heads import HEADS, PredictProba
from models.synthetic import stda
from models.synthetic.sampling import Augment
from models.vectors import Flags, Floats

# `none` is STDA on an episode whose names have been removed.
METHODS: dict[Method, Augment] = {
    "stda": stda.augment,
    "stda-paper": paper.augment,
    "dc": dc.augment,
    "none": stda.augment,
}
# Synthetic rows that a head is trained on. With many classes, each gets fewer than `Options.count`.
MOST_SYNTHETIC = 3000


def predict_proba(
    augment: Augment, episode: Episode, head: kernel.KernelHead, options: Options, queries: Floats
) -> Floats:
    """Train, then score queries (..., q, d) as (..., q, n_way). Transduction needs them for the training."""
    count = min(options.count, max(MOST_SYNTHETIC // episode.n_way, 1))
    made = augment(episode, head, options.changed(count=count), queries)
    support_only = options.method == "none" and not options.transductive
    synthetic = made.features[..., :0, :] if support_only else made.features
    probabilities = np.empty((*queries.shape[:-1], episode.n_way), np.float32)
    for at in np.ndindex(episode.batch_shape):
        probabilities[at] = _one(episode.pick(at), synthetic[at], made.name_used[at], options, queries[at])
    return probabilities


def _one(episode: Episode, synthetic: Floats, name_used: Flags, options: Options, queries: Floats) -> Floats:
    """For one episode. A class with no examples and no name in use gets probability zero."""
    known = np.flatnonzero((episode.shots > 0) | name_used)
    if not len(known) or not len(queries):
        return np.full((len(queries), episode.n_way), 1 / episode.n_way, np.float32)
    features, base = np.concatenate([episode.support, *synthetic[known]]), episode.base
    labels = np.searchsorted(known, np.concatenate([episode.labels, known.repeat(synthetic.shape[1])]))
    if options.method == "dc":  # its transform leaves the space that the base set whitens
        features, queries, base = dc.transform(features), dc.transform(queries), None
    predict: PredictProba
    if options.classifier == "kernel" or len(known) == 1:
        augmented_episode = Episode(support=features, labels=labels, n_way=len(known), base=base)
        predict = kernel.fit(augmented_episode).predict_proba
    else:
        predict = HEADS[options.classifier](features, labels, len(known))
    probabilities = np.zeros((len(queries), episode.n_way), np.float32)
    probabilities[:, known] = predict(queries)
    return probabilities
