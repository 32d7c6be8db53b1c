"""ProtoNet (Snell et al. 2017) on batches of episodes, with Tang and Agrawal's augmentation.

Their augmenter learns from a second pass over the queries. Here it learns from the losses of the
pass that trains the network, so a learned augmenter costs little more than a fixed one.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.evaluation.episodes import Episodes, Protocol, sample_episodes
from models.training.augmenters import transforms
from models.training.augmenters.chain import Chain
from models.training.augmenters.fixed import base_augment
from models.training.data.feed import Feed
from models.training.data.images import ImageSet
from models.training.objectives.base import COSINE_SCALE, Objective, embed_all, mixed_losses, ramp
from models.training.recipes.schema import MetaTrainRecipe
from models.vectors import Integers

TASK_ROTATION_CHANCE = 0.25
STEPS_PER_DRAW = 16


class ProtoNet(Objective[MetaTrainRecipe]):
    """Classifies each query by its distance to the mean of each class's support."""

    def __init__(self, recipe: MetaTrainRecipe, train: ImageSet, dtype: torch.dtype) -> None:
        super().__init__(recipe, recipe.steps_per_epoch, dtype)
        self.train_images = train
        self.scale = nn.Parameter(torch.ones(()))
        self.chain = Chain(recipe)
        self._drawn: tuple[int, Episodes] | None = None

    def rows(self, step: int) -> Integers:
        """Return the step's images, ordered by episode, then class, support before queries."""
        recipe, train = self.recipe, self.train_images
        draw, position = divmod(step, STEPS_PER_DRAW)
        if self._drawn is None or self._drawn[0] != draw:
            protocol = Protocol(
                n_way=recipe.ways,
                shots=(recipe.shots,),
                queries=recipe.queries,
                episodes=STEPS_PER_DRAW * recipe.episodes_per_step,
                seed=recipe.seed << 32 | draw,
            )
            self._drawn = draw, sample_episodes(train.labels, train.class_names, protocol)
        start = position * recipe.episodes_per_step
        episodes = self._drawn[1][start : start + recipe.episodes_per_step]
        support = episodes.support.reshape(-1, recipe.shots)
        return np.hstack([support, episodes.queries.reshape(-1, recipe.queries)]).ravel()

    def step(
        self, images: Tensor, labels: Tensor, step: int, generator: torch.Generator
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Augment the episodes, classify their queries, and add the augmenters' own loss."""
        recipe = self.recipe
        support, queries = self.split(base_augment(images, recipe, generator), generator)
        group = recipe.ways * recipe.queries
        batch = self.chain(queries, group, generator)
        targets = torch.arange(len(queries), device=images.device) % group // recipe.queries
        losses, accuracy = self(
            support,
            batch.images,
            [self.draw_masks(len(part), step, generator) for part in (support, queries)],
            (targets, targets[batch.partner], batch.foreign),
        )
        policy_loss, trace = self.chain.policy_loss(batch, losses.view(-1, group))
        loss = losses.mean()
        return loss + policy_loss, {"loss": loss, "train_accuracy": 100 * accuracy} | trace

    def split(self, images: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return a step's support, augmented as the mode says, and its untouched queries."""
        recipe = self.recipe
        per_class = recipe.shots + recipe.queries
        if recipe.task_rotation:
            slots = len(images) // per_class
            turns = torch.randint(1, 4, (slots, 1), generator=generator, device=images.device)
            turns *= transforms.uniform(generator, slots, 1) < TASK_ROTATION_CHANCE
            images = transforms.quarter_turn(images, turns.expand(-1, per_class).flatten())
        by_class = images.unflatten(0, (-1, per_class))
        support = by_class[:, : recipe.shots]
        if recipe.mode != "query":
            changed = self.chain.unmixed(support.flatten(0, 1), generator).view_as(support)
            support = torch.cat([support, changed], 1) if recipe.mode == "shot+query" else changed
        return support.flatten(0, 1), by_class[:, recipe.shots :].flatten(0, 1)

    def forward(
        self,
        support: Tensor,
        queries: Tensor,
        masks: list[list[Tensor]],
        targets: tuple[Tensor, Tensor, Tensor],
    ) -> tuple[Tensor, Tensor]:
        """Return each query's loss and the accuracy. Support and queries are normalised apart."""
        episodes, ways = self.recipe.episodes_per_step, self.recipe.ways
        prototypes = self.embed(support, masks[0]).unflatten(0, (episodes, ways, -1)).mean(2)
        features = self.embed(queries, masks[1]).unflatten(0, (episodes, -1))
        logits = self.scale * closeness(features, prototypes) / features.shape[-1]
        return mixed_losses(logits.flatten(0, 1), *targets)

    def compared_features(self, train: Feed, held_out: Feed) -> tuple[Tensor, Tensor]:
        """Return the ProtoNet's own features. Shot mode adds its copies here too."""
        features = embed_all(held_out, self.embed)
        if self.recipe.mode != "shot+query":
            return features, features
        generator = torch.Generator(features.device).manual_seed(self.recipe.seed)
        copies = embed_all(held_out, lambda images: self.embed(self.chain.unmixed(images, generator)))
        return (features + copies) / 2, features

    def optimizers(self) -> list[tuple[torch.optim.Optimizer, Callable[[int], float]]]:
        """Return the network's optimiser, then that of the learned augmenters, if any."""
        recipe = self.recipe
        optimizers = [self.network_optimizer([*self.trunk.parameters(), self.scale])]
        if policies := list(self.chain.parameters()):
            kind = torch.optim.SGD if recipe.policy_optimizer == "sgd" else torch.optim.Adam
            warmup = recipe.policy_warmup * self.total_steps
            optimizers.append((kind(policies), lambda step: recipe.policy_rate * ramp(step, warmup)))
        return optimizers

    def embed(self, images: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        """Return the features (n, d) that the ProtoNet compares."""
        maps = self.maps(images, None, masks)
        features = maps.flatten(1) if self.recipe.pooling == "flatten" else maps.mean((2, 3))
        if self.recipe.distance == "cosine":
            # At this length, a squared distance over d is a constant minus COSINE_SCALE times the cosine.
            return functional.normalize(features) * math.sqrt(COSINE_SCALE / 2 * features.shape[1])
        return features


def closeness(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Return minus the squared distance (E, q, N) from (E, q, d) to (E, N, d).

    Each query's own squared length is left out: it is the same for every class.
    """
    return 2 * queries @ prototypes.mT - prototypes.square().sum(-1)[:, None]
