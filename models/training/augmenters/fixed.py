"""What an augmenter is, and the augmenters that learn nothing."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from models.training.augmenters import transforms
from models.training.recipes.schema import Recipe

RANDOM_CROP_MIN_AREA = 0.2


@dataclass(frozen=True)
class AugmentedBatch:
    """Images on their way through a chain of augmenters, in episodes of `group` images each.

    Image i holds a share `foreign[i]` of image `partner[i]`. `log_prob[i]` is the log-probability
    of every discrete choice that shaped it, and `entropies` has the mean entropy of each learned
    augmenter so far.
    """

    images: Tensor
    group: int
    log_prob: Tensor
    partner: Tensor
    foreign: Tensor
    entropies: tuple[Tensor, ...] = ()

    @classmethod
    def start(cls, images: Tensor, group: int = 1) -> "AugmentedBatch":
        """Wrap images (n, 3, s, s) that nothing has changed yet."""
        zeros = images.new_zeros(len(images))
        return cls(images, group, zeros, torch.arange(len(images), device=images.device), zeros)


class RandomCrop(nn.Module):
    """A random resized crop. The paper's code draws one for a batch; this, one for each image."""

    def forward(self, batch: AugmentedBatch, generator: torch.Generator) -> AugmentedBatch:
        """Crop every image."""
        boxes = transforms.random_boxes(generator, len(batch.images), RANDOM_CROP_MIN_AREA)
        return replace(batch, images=transforms.crop(batch.images, boxes))


class CutMix(nn.Module):
    """Query CutMix (Ni et al. 2021): one box an episode, filled from another of its queries."""

    def forward(self, batch: AugmentedBatch, generator: torch.Generator) -> AugmentedBatch:
        """Mix every image with a partner."""
        episodes = len(batch.images) // batch.group
        sides = transforms.beta22(generator, episodes).sqrt()
        centres = transforms.uniform(generator, episodes, 2, low=-1)
        axis = transforms.unit_centres(batch.images.shape[-1], generator.device)
        inside = (axis - centres[:, :, None]).abs() < sides[:, None, None]
        inside = inside[:, None].expand(-1, batch.group, -1, -1).flatten(0, 1)
        partner = draw_partners(batch, generator)
        return paste(batch, partner, batch.images[partner], inside)


def draw_partners(batch: AugmentedBatch, generator: torch.Generator) -> Tensor:
    """Return a permutation (n,) of the images that stays within each episode."""
    order = transforms.uniform(generator, len(batch.images) // batch.group, batch.group).argsort(1)
    return batch.partner.view(-1, batch.group).gather(1, order).flatten()


def paste(batch: AugmentedBatch, partner: Tensor, patches: Tensor, inside: Tensor) -> AugmentedBatch:
    """Copy `patches` over the images in the columns and rows marked by `inside` (n, 2, s)."""
    box = inside[:, None, 0, None, :] & inside[:, None, 1, :, None]
    return replace(
        batch,
        images=torch.where(box, patches, batch.images),
        log_prob=batch.log_prob + batch.log_prob[partner],
        partner=partner,
        foreign=box.float().mean((1, 2, 3)),
    )


def base_augment(images: Tensor, recipe: Recipe, generator: torch.Generator) -> Tensor:
    """Apply the crop, shift, flip and colour jitter that every training image gets."""
    count, size = len(images), images.shape[-1]
    if recipe.colour_jitter:
        images = transforms.jitter(images, generator, recipe.colour_jitter)
    if recipe.shift or recipe.min_area < 1:
        boxes = transforms.random_boxes(generator, count, recipe.min_area)
        # Whole pixels, so that a plain shift does not blur.
        pixels = transforms.uniform(generator, count, 2, low=-1) * recipe.shift * size
        boxes[:, :2] += 2 * pixels.round() / size
        images = transforms.crop(images, boxes)
    if recipe.flip:
        kept = transforms.uniform(generator, count, 1, 1, 1) < 0.5
        images = torch.where(kept, images, images.flip(3))
    return images
