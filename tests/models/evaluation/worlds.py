"""Made-up classes whose names predict where their features lie."""

import numpy as np

from models.base_sets.base_set import BaseSet
from models.data.feature_files import LabelledFeatures
from models.episode import Episode
from models.evaluation.scoring import Dataset
from models.vectors import unit


def made_up_classes(prefix, n_classes, *, per_class=30, seed=0):
    """Features (n, 24), the class name of each row, and a 6-d vector for each name."""
    mixing = np.random.default_rng(99).normal(size=(6, 24))
    rng = np.random.default_rng(seed)
    vectors = {f"{prefix}{index:02}": unit(rng.normal(size=6)) for index in range(n_classes)}
    labels = np.repeat(list(vectors), per_class).tolist()
    centres = np.stack([vectors[name] for name in labels]) @ mixing
    return unit(1 + centres + 1.2 * rng.normal(size=centres.shape)), labels, vectors


def made_up_dataset():
    base = BaseSet.build(*made_up_classes("base", 30), space="made-up", name_encoder="vectors")
    features, labels, vectors = made_up_classes("novel", 10, seed=1)
    rows = LabelledFeatures.from_rows(features, labels)
    return dataset_of(rows, np.stack(list(vectors.values())), base)


def dataset_of(rows, names, base):
    whole = Episode(support=rows.features, labels=rows.labels, n_way=len(names), names=names, base=base)
    return Dataset(whole, rows.class_names)
