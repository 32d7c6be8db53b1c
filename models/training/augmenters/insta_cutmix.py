"""Learned CutMix: where to cut a patch from one image, and where to paste it on another.

Plain CutMix often pastes background, or covers the object, and still labels by area. Here a policy
lowers that loss by choosing a patch that shows the donor's class and a place that spares the
recipient's. It does not choose the size, or it would learn to paste nothing.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from models.training.augmenters import fixed, policy, transforms
from models.training.augmenters.fixed import AugmentedBatch
from models.training.recipes.choices import PATCH_GRID

MAX_AREA = 0.64
"""Times Beta(2, 2), this gives the mean area of plain CutMix's clipped boxes, about a third."""


class InstaCutMix(nn.Module):
    """Scores each unit of a grid twice: as the centre of a patch to give, and of one to take."""

    def __init__(self) -> None:
        super().__init__()
        self.glance = policy.PolicyNetwork(4 * PATCH_GRID)
        self.head = policy.UnitScores(policy.WIDTHS[1], PATCH_GRID, outputs=2)

    def log_probs(self, images: Tensor) -> Tensor:
        """Return log-probabilities (n, 2, units): where to give a patch, and where to take one."""
        scores: Tensor = self.head(self.glance(images)[1])
        return scores.flatten(2).log_softmax(2)

    def forward(self, batch: AugmentedBatch, generator: torch.Generator) -> AugmentedBatch:
        """Paste on every image a patch of another image of its episode."""
        count, size = len(batch.images), batch.images.shape[-1]
        partner = fixed.draw_partners(batch, generator)
        give, take = self.log_probs(batch.images).unbind(1)
        units, log_prob, entropy = policy.choose(torch.stack([give[partner], take], 1), generator)

        side = (size * (MAX_AREA * transforms.beta22(generator, count)).sqrt()).round()[:, None]
        source, target = (_corner(unit, side, size) for unit in units.unbind(1))
        offsets = torch.arange(size, device=generator.device) - target[:, :, None]
        inside = (offsets >= 0) & (offsets < side[:, :, None])
        moves = torch.cat([2 * (source - target) / size, torch.ones_like(source)], 1)

        mixed = fixed.paste(batch, partner, transforms.crop(batch.images[partner], moves), inside)
        return replace(
            mixed, log_prob=mixed.log_prob + log_prob.sum(1), entropies=(*batch.entropies, entropy)
        )


def _corner(units: Tensor, side: Tensor, size: int) -> Tensor:
    """Return the top left (n, 2) of patches centred on `units`, pushed inside the image."""
    centres = (torch.stack([units % PATCH_GRID, units // PATCH_GRID], 1) + 0.5) * size / PATCH_GRID
    return (centres - side / 2).round().clamp(min=0).minimum(size - side)
