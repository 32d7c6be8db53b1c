"""Made-up classes, and models fitted on them."""

import numpy as np

from models import pipeline
from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.options import Options
from models.vectors import unit

DIM = 96
COMMON = unit(np.ones(DIM))


class Clusters:
    """Each class is a cloud about a random direction, and its name is that direction, blurred."""

    def __init__(self, seed, n_classes=10, noise=1.2):
        self.rng, self.noise = np.random.default_rng(seed), noise
        self.centres = unit(self.rng.normal(size=(n_classes, DIM)))
        self.names = unit(self.centres + unit(self.rng.normal(size=(n_classes, DIM))))

    def draw(self, labels):
        scatter = self.noise * self.rng.normal(size=(len(labels), DIM)) / np.sqrt(DIM)
        return unit(COMMON + self.centres[labels] + scatter)

    def episode(self, shots, *, named=False):
        labels = np.arange(len(shots)).repeat(shots)
        names = {"names": self.names[: len(shots)], "text_slice": slice(0, DIM)} if named else {}
        return Episode(support=self.draw(labels), labels=labels, n_way=len(shots), base=BASE, **names)


def _base():
    world, labels = Clusters(seed=1000, n_classes=40), np.arange(40).repeat(20)
    names = {f"{label:02}": vector for label, vector in enumerate(world.names)}
    rows = [f"{label:02}" for label in labels]
    return BaseSet.build(world.draw(labels), rows, names, space="made-up", name_encoder="made-up")


BASE = _base()


def fitted(episode):
    return pipeline.fit(episode, Options())
