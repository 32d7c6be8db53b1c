"""What the training loop needs from an objective, and the parts that both objectives share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.backbones.networks.trunk import Trunk, to_images
from models.training.data.feed import Feed
from models.training.recipes.schema import Recipe
from models.vectors import Integers

R = TypeVar("R", bound=Recipe, covariant=True)
EMBED_BATCH = 256
COSINE_SCALE = 10.0  # a cosine head's first factor from cosines to logits


class Objective(nn.Module, ABC, Generic[R]):
    """A trunk with the heads and augmenters that train it.

    `step` draws all random numbers and hands them to `forward`, which is deterministic and has
    fixed shapes: the part that is compiled. Neither reads a value back from the device.
    """

    def __init__(self, recipe: R, steps_per_epoch: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.recipe = recipe
        self.steps_per_epoch = steps_per_epoch
        self.total_steps = steps_per_epoch * recipe.epochs
        self.dtype = dtype
        self.trunk = Trunk(recipe.network, recipe.image_size)

    @abstractmethod
    def rows(self, step: int) -> Integers:
        """Return the training images of a step. They depend on the seed and the step alone."""

    @abstractmethod
    def step(
        self, images: Tensor, labels: Tensor, step: int, generator: torch.Generator
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss to minimise on the images of `rows(step)`, and scalars to log."""

    @abstractmethod
    def compared_features(self, train: Feed, held_out: Feed) -> tuple[Tensor, Tensor]:
        """Return the features (n, d) of the held-out images as support, and as queries."""

    @abstractmethod
    def optimizers(self) -> list[tuple[torch.optim.Optimizer, Callable[[int], float]]]:
        """Return each optimiser, with its learning rate as a function of the step."""

    def network_optimizer(
        self, parameters: Iterable[nn.Parameter]
    ) -> tuple[torch.optim.Optimizer, Callable[[int], float]]:
        """Return the recipe's optimiser and schedule for `parameters`."""
        recipe = self.recipe
        optimizer = (
            torch.optim.SGD(parameters, momentum=0.9, nesterov=True, weight_decay=recipe.weight_decay)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay)
        )
        return optimizer, lambda step: learning_rate(recipe, step, self.total_steps)

    def draw_masks(self, count: int, step: int, generator: torch.Generator) -> list[Tensor]:
        """Draw dropout masks at a rate that rises over the first half of the run."""
        rate = self.recipe.dropout * min(1, 2 * (step + 1) / self.total_steps)
        return self.trunk.draw_masks(count, rate, generator)

    def maps(self, images: Tensor, mix: Tensor | None, masks: Sequence[Tensor]) -> Tensor:
        """Run the trunk in the working precision and return float32 maps (n, dim, h, w)."""
        images = images.contiguous(memory_format=torch.channels_last)
        with torch.autocast(images.device.type, self.dtype, self.dtype != torch.float32):
            maps: Tensor = self.trunk(images, mix, masks)
        return maps.float()

    def pooled(self, images: Tensor) -> Tensor:
        """Return the features (n, dim) that a served backbone would give, before scaling."""
        return self.maps(images, None, []).mean((2, 3))


def embed_all(feed: Feed, embed: Callable[[Tensor], Tensor], rows: Integers | None = None) -> Tensor:
    """Apply `embed` to some `rows` of a feed, or to all, in batches."""
    rows = np.arange(len(feed.images.labels)) if rows is None else rows
    batches = feed.batches(np.split(rows, range(EMBED_BATCH, len(rows), EMBED_BATCH)))
    return torch.cat([embed(to_images(pixels)) for pixels, _ in batches])


def learning_rate(recipe: Recipe, step: int, total_steps: int) -> float:
    """Return the rate at a step: a linear warm-up times a cosine, or times the recipe's steps."""
    done = step / total_steps
    if recipe.rate_steps is None:
        factor = (1 + np.cos(np.pi * done)) / 2
    else:
        _, factor = max((pair for pair in recipe.rate_steps if pair[0] <= done), default=(0, 1))
    return float(recipe.learning_rate * factor * ramp(step, recipe.warmup * total_steps))


def ramp(step: int, steps: float) -> float:
    """Rise linearly to 1 over the first `steps` steps."""
    return min(1, (step + 1) / max(steps, 1))


def mixed_losses(
    logits: Tensor, own: Tensor, other: Tensor, foreign: Tensor, smoothing: float = 0
) -> tuple[Tensor, Tensor]:
    """Score logits (n, classes) of images that hold a share `foreign` (n,) of class `other`.

    Returns each image's cross-entropy (n,) and the batch's accuracy, both weighted by share.
    """
    own_loss, other_loss = (
        functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
        for labels in (own, other)
    )
    best = logits.argmax(1)
    hits = (best == own).float().lerp((best == other).float(), foreign)
    return own_loss.lerp(other_loss, foreign), hits.mean()
