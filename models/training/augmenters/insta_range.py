"""Learned rotation and colour (Miao et al. 2022): a range of shifts for each image.

The gradient flows through the transform. The entropy is the true one of a uniform range,
ln(width), where the released code rewards each bound linearly.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from models.training.augmenters import policy, transforms
from models.training.augmenters.fixed import AugmentedBatch
from models.training.recipes.choices import MAX_ANGLE, MAX_COLOUR_SHIFTS, policy_input_size


class InstaRange(nn.Module):
    """Draws each setting of `transform` uniformly between two learned bounds, around zero."""

    limits: Tensor

    def __init__(
        self,
        image_size: int,
        transform: Callable[[Tensor, Tensor], Tensor],
        limits: Sequence[float],
        start_logit: float,
    ) -> None:
        super().__init__()
        self.transform = transform
        self.start_logit = start_logit
        self.glance = policy.PolicyNetwork(policy_input_size(image_size))
        self.head = policy.whole_image_head(2 * len(limits))
        self.register_buffer("limits", torch.tensor(limits), persistent=False)

    def bounds(self, images: Tensor) -> Tensor:
        """Return how far (n, 2, settings) each setting may go below and above zero."""
        logits: Tensor = self.head(self.glance(images)[-1]).view(len(images), 2, -1)
        return self.limits * (logits + self.start_logit).sigmoid()

    def forward(self, batch: AugmentedBatch, generator: torch.Generator) -> AugmentedBatch:
        """Transform every image by one sampled shift."""
        below, above = self.bounds(batch.images).unbind(1)
        width = below + above
        shifts = transforms.uniform(generator, *width.shape) * width - below
        return replace(
            batch,
            images=self.transform(batch.images, shifts),
            entropies=(*batch.entropies, width.log().sum(1).mean()),
        )


def insta_rotation(image_size: int) -> InstaRange:
    """Return an augmenter that learns how far each image may turn."""
    return InstaRange(
        image_size, lambda images, angle: transforms.rotate(images, angle[:, 0]), [MAX_ANGLE], -2
    )


def insta_colour(image_size: int) -> InstaRange:
    """Return an augmenter that learns how far each image's colours may shift."""
    return InstaRange(image_size, transforms.recolour, MAX_COLOUR_SHIFTS, -1)
