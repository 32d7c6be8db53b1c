"""What a user would get from the same features without the pipeline."""

import numpy as np

from models import pipeline
from models.episode import Episode, Options
from models.evaluation.scoring import Predictor, Projected
from models.heads import logistic
from models.vectors import Floats, Integers, class_means, unit


def class_mean(episode: Episode, queries: Floats, _: Projected) -> Floats:
    """The nearest class mean by cosine."""
    return queries @ unit(class_means(episode.support, episode.labels, episode.n_way)).mT


def logistic_regression(episode: Episode, queries: Floats, _: Projected) -> Floats:
    """scikit-learn's logistic regression on the examples as they are."""
    return _logistic(episode.support, episode.labels, episode.n_way, queries)


def logistic_on_augmented(options: Options) -> Predictor:
    """The same on the examples and the synthetic features, as a client of /augment would fit it."""

    def solve(episode: Episode, queries: Floats, _: Projected) -> Floats:
        synthetic = pipeline.augment(episode, options, queries).features
        features = np.concatenate([episode.support, *synthetic.swapaxes(0, 1)], axis=1)
        labels = np.concatenate([episode.labels, np.arange(episode.n_way).repeat(options.count)])
        return _logistic(features, labels, episode.n_way, queries)

    return solve


def _logistic(features: Floats, labels: Integers, n_way: int, queries: Floats) -> Floats:
    heads = (logistic.fit(rows, labels, n_way, seed=0) for rows in features)
    return np.stack([head.predict_proba(rows) for head, rows in zip(heads, queries, strict=True)])
