"""What the pipeline is compared with."""

from functools import partial

import numpy as np

from models import pipeline
from models.episode import Episode
from models.evaluation.scoring import Projected
from models.heads import kernel
from models.options import Options
from models.research import methods, paper
from models.research.heads import logistic
from models.vectors import Floats, Integers, best_labels, class_means, unit


def class_mean(episode: Episode, queries: Floats, _: Projected) -> Integers:
    """The nearest class mean by cosine."""
    return best_labels(queries @ unit(class_means(episode.support, episode.labels, episode.n_way)).mT)


def logistic_regression(episode: Episode, queries: Floats, _: Projected) -> Integers:
    """scikit-learn's logistic regression on the examples as they are."""
    return _logistic(episode.support, episode.labels, episode.n_way, queries)


def logistic_on_augmented(options: Options, episode: Episode, queries: Floats, _: Projected) -> Integers:
    """The same on the examples and the synthetic features, as a client of /augment would fit it."""
    synthetic = pipeline.augment(episode, options, queries).features
    features = np.concatenate([episode.support, *synthetic.swapaxes(0, 1)], axis=1)
    labels = np.concatenate([episode.labels, np.arange(episode.n_way).repeat(options.count)])
    return _logistic(features, labels, episode.n_way, queries)


def untransformed_borrowing(options: Options, episode: Episode, queries: Floats, _: Projected) -> Integers:
    """The STDA paper's control: base features stand in for the synthetic ones."""
    augment = partial(paper.augment, generate=paper.untransformed)
    return best_labels(methods.predict_proba(augment, episode, kernel.fit(episode), options, queries))


def _logistic(features: Floats, labels: Integers, n_way: int, queries: Floats) -> Integers:
    pairs = zip(features, queries, strict=True)
    return best_labels([logistic(support, labels, n_way)(rows) for support, rows in pairs])
