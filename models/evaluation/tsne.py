"""One episode in two dimensions: its real and synthetic features, and both kinds of prototype."""

import numpy as np
from sklearn.manifold import TSNE

from models import pipeline
from models.evaluation.episodes import Episodes
from models.evaluation.report import Point, Role
from models.evaluation.scoring import Dataset
from models.options import Options
from models.vectors import Floats, Integers


def project(dataset: Dataset, episodes: Episodes, options: Options) -> list[Point]:
    """Place the first episode's features by t-SNE."""
    batch, batch_queries = dataset.batch(episodes)
    episode, queries = batch.pick((0,)), batch_queries[0]
    inductive, rectified = (
        pipeline.augment(episode, options.changed(transductive=transductive), queries)
        for transductive in (False, True)
    )
    synthetic = (rectified if options.transductive else inductive).features
    slots = np.arange(episode.n_way)
    groups: dict[Role, tuple[Floats, Integers]] = {
        "query": (queries, episodes.query_labels[0]),
        "synthetic": (np.concatenate(synthetic), slots.repeat(options.count)),
        "support": (episode.support, episode.labels),
        "prototype": (inductive.prototypes, slots),
        "rectified prototype": (rectified.prototypes, slots),
    }
    features = np.concatenate([rows for rows, _ in groups.values()])
    tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), metric="cosine", random_state=options.seed)
    places = iter(tsne.fit_transform(features).tolist())
    names = [dataset.class_names[index] for index in episodes.classes[0]]
    return [
        Point(role, names[label], *next(places)) for role, (_, labels) in groups.items() for label in labels
    ]
