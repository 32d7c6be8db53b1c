import numpy as np
import pytest
import torch

from models.backbones.devices import choose_compute
from models.training.data.images import ImageSet
from models.training.loop import Trainer

PATCH = 5
COLOURS = 127 * np.random.default_rng(0).permutation([c for c in np.ndindex(3, 3, 3) if c != (1, 1, 1)])


@pytest.fixture(scope="session")
def corner_task():
    """Make grey images whose class is the colour of a patch in a random corner, and those corners."""

    def make(seed, classes, each, first_class=0):
        rng = np.random.default_rng(seed)
        labels = np.repeat(np.arange(classes), each)
        pixels = rng.integers(108, 148, (len(labels), 32, 32, 3), dtype=np.uint8)
        corners = rng.integers(0, 2, (len(labels), 2))
        for image, label, (x, y) in zip(pixels, labels, corners * (32 - PATCH), strict=True):
            image[y : y + PATCH, x : x + PATCH] = COLOURS[first_class + label]
        centres = torch.tensor(2 * corners - 1) * (1 - PATCH / 32)
        return ImageSet(pixels, labels, tuple(map(str, range(classes)))), centres

    return make


@pytest.fixture(scope="session")
def trainer_for(corner_task):
    """Make a trainer of a recipe on the corner task, in the precision that this machine trains in."""
    train, val = corner_task(0, 12, 30)[0], corner_task(1, 6, 8, first_class=12)[0]

    return lambda recipe: Trainer(recipe, train, val, choose_compute("cpu"))


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)
