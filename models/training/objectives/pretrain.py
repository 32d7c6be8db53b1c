"""Pretraining by classification, with a rotation head and manifold mixup.

After S2M2 (Mangla et al. 2020) and EASY (Bendou et al. 2022). They give mixup and rotation a pass
each; here the two share one batch, so a step is a single pass.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.training.augmenters import transforms
from models.training.augmenters.fixed import base_augment
from models.training.data.feed import Feed
from models.training.data.images import ImageSet
from models.training.objectives.base import COSINE_SCALE, Objective, embed_all, mixed_losses
from models.training.recipes.schema import PretrainRecipe
from models.vectors import Integers

IMAGES_FOR_MEAN = 1000


class Pretraining(Objective[PretrainRecipe]):
    """Cross-entropy on the base classes, validated by nearest class mean."""

    def __init__(self, recipe: PretrainRecipe, train: ImageSet, dtype: torch.dtype) -> None:
        self.count = len(train.labels)
        self.batch_size = min(recipe.batch_size, self.count)
        self.steps_per_pass = self.count // self.batch_size
        super().__init__(recipe, recipe.steps_per_epoch or self.steps_per_pass, dtype)
        classes = len(train.class_names)
        self.classifier = nn.Linear(self.trunk.dim, classes, bias=recipe.head == "linear")
        self.gains = nn.Parameter(torch.ones(classes)) if recipe.head == "cosine" else None
        self.turn_head = nn.Linear(self.trunk.dim, 4) if recipe.rotation else None

    def rows(self, step: int) -> Integers:
        """Return the step's slice of a fresh shuffle of the images for each pass."""
        done, position = divmod(step, self.steps_per_pass)
        start = position * self.batch_size
        return _shuffle(self.count, self.recipe.seed, done)[start : start + self.batch_size]

    def step(
        self, images: Tensor, labels: Tensor, step: int, generator: torch.Generator
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Mix the first share of the batch, turn the rest, and classify them all."""
        recipe, count, device = self.recipe, len(images), images.device
        images = base_augment(images, recipe, generator)
        mixing = step >= recipe.mixup_from * self.total_steps
        mixed = torch.arange(count, device=device) < recipe.mixup_share * count * mixing
        mix = turns = None
        if recipe.mixup_share:
            stages = len(self.trunk.stages)
            chosen = torch.randint(stages, (1,), generator=generator, device=device)
            at_stage = torch.arange(stages, device=device)[:, None] == chosen
            mix = at_stage * (mixed * transforms.beta22(generator, count))
        if recipe.rotation:
            turns = torch.randint(4, (count,), generator=generator, device=device) * ~mixed
            images = transforms.quarter_turn(images, turns)
        masks = self.draw_masks(count, step, generator)
        loss, accuracy = self(images, labels, mix, masks, turns, ~mixed)
        return loss, {"loss": loss, "train_accuracy": 100 * accuracy}

    def forward(
        self,
        images: Tensor,
        labels: Tensor,
        mix: Tensor | None,
        masks: list[Tensor],
        turns: Tensor | None,
        turned: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return the mean loss and the accuracy. A turned image's loss is half class, half turn."""
        features = self.maps(images, mix, masks).mean((2, 3))
        foreign = features.new_zeros(len(features)) if mix is None else mix.sum(0)
        losses, accuracy = mixed_losses(
            self._logits(features), labels, labels.roll(1), foreign, self.recipe.label_smoothing
        )
        if self.turn_head is not None and turns is not None:
            turn_losses = functional.cross_entropy(self.turn_head(features), turns, reduction="none")
            losses = losses.lerp(turn_losses, turned / 2)
        return losses.mean(), accuracy

    def compared_features(self, train: Feed, held_out: Feed) -> tuple[Tensor, Tensor]:
        """Return features centred on the base mean and of unit length, as serving uses them."""
        base = embed_all(train, self.pooled, np.arange(0, self.count, max(1, self.count // IMAGES_FOR_MEAN)))
        features = functional.normalize(embed_all(held_out, self.pooled))
        centred = functional.normalize(features - functional.normalize(base).mean(0))
        return centred, centred

    def optimizers(self) -> list[tuple[torch.optim.Optimizer, Callable[[int], float]]]:
        """Return one optimiser for everything."""
        return [self.network_optimizer(self.parameters())]

    def _logits(self, features: Tensor) -> Tensor:
        if self.gains is None:
            logits: Tensor = self.classifier(features)
            return logits
        cosines = functional.normalize(features) @ functional.normalize(self.classifier.weight).T
        return COSINE_SCALE * self.gains * cosines


@lru_cache(maxsize=1)
def _shuffle(count: int, seed: int, passes_done: int) -> Integers:
    return np.random.default_rng([seed, passes_done]).permutation(count)
