"""InstaCrop (Miao et al. 2022; Tang and Agrawal): a distribution over crops for each image.

Two departures from the released code: crops are drawn with Gumbel noise, so they follow the
distribution whose gradient is taken, and each unit scores the crop that it looks at.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from models.training.augmenters import policy, transforms
from models.training.augmenters.fixed import AugmentedBatch
from models.training.recipes.choices import Level, crop_levels, policy_input_size

WHOLE_IMAGE_PRIOR = 3.0


class InstaCrop(nn.Module):
    """Chooses one of `boxes` (candidates, 4) for each image; the last is the whole image."""

    boxes: Tensor

    def __init__(self, image_size: int, *, drop_border: bool = False) -> None:
        super().__init__()
        self.levels = crop_levels(image_size, drop_border=drop_border)
        self.glance = policy.PolicyNetwork(policy_input_size(image_size))
        self.heads = nn.ModuleList(
            policy.UnitScores(policy.WIDTHS[level.block], level.grid) for level in self.levels
        )
        self.whole = policy.whole_image_head(1)
        boxes = [*map(_boxes, self.levels), torch.tensor([[0.0, 0.0, 1.0, 1.0]])]
        self.register_buffer("boxes", torch.cat(boxes), persistent=False)

    def log_probs(self, images: Tensor) -> Tensor:
        """Return the log-probability (n, candidates) of each crop of each image."""
        maps = self.glance(images)
        logits = []
        for level, head in zip(self.levels, self.heads, strict=True):
            kept = slice(level.margin, level.grid - level.margin)
            scores = head(maps[level.block])[:, 0, kept, kept].flatten(1)
            logits.append(scores + level.prior - math.log(level.count))
        return torch.cat([*logits, self.whole(maps[-1]) + WHOLE_IMAGE_PRIOR], 1).log_softmax(1)

    def forward(self, batch: AugmentedBatch, generator: torch.Generator) -> AugmentedBatch:
        """Replace every image with one sampled crop."""
        choices, log_prob, entropy = policy.choose(self.log_probs(batch.images), generator)
        return replace(
            batch,
            images=transforms.crop(batch.images, self.boxes[choices]),
            log_prob=batch.log_prob + log_prob,
            entropies=(*batch.entropies, entropy),
        )


class BlindCrop(InstaCrop):
    """The control: InstaCrop's network, crops and band, shown one fixed pattern for every image.

    It can learn which crops are good on average, so what InstaCrop gains over it comes from
    seeing the image.
    """

    pattern: Tensor

    def __init__(self, image_size: int, *, drop_border: bool = False) -> None:
        super().__init__(image_size, drop_border=drop_border)
        size = self.glance.size
        pattern = transforms.uniform(torch.Generator().manual_seed(0), 1, 3, size, size, low=-1)
        self.register_buffer("pattern", pattern)

    def log_probs(self, images: Tensor) -> Tensor:
        """Return the same log-probabilities (n, candidates) for every image."""
        return super().log_probs(self.pattern).expand(len(images), -1)


def _boxes(level: Level) -> Tensor:
    centres = transforms.unit_centres(level.grid)[level.margin : level.grid - level.margin]
    y, x = torch.meshgrid(centres, centres, indexing="ij")
    side = torch.full_like(x, level.side)
    return torch.stack([x, y, side, side], -1).flatten(0, 1)
