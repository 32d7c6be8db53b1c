"""What the learned augmenters choose from, which bounds the entropy that they can reach."""

import math
from dataclasses import dataclass

BORDER_RINGS = 2
"""Rings of units whose corner crops are over a fifth padding, on either level."""


@dataclass(frozen=True)
class Level:
    """A grid of square crops, one for each unit of a feature map of the policy network."""

    block: int
    grid: int
    side: float
    prior: float
    margin: int

    @property
    def count(self) -> int:
        """How many crops remain once `margin` rings of units are left out."""
        return (self.grid - 2 * self.margin) ** 2


def policy_input_size(image_size: int) -> int:
    """Return the side in pixels at which a policy looks at images of `image_size`."""
    return 32 if image_size < 64 else 64


def crop_levels(image_size: int, *, drop_border: bool) -> list[Level]:
    """Return InstaCrop's grids of crops. The whole image is one more candidate, after them."""
    margin = BORDER_RINGS if drop_border else 0
    if policy_input_size(image_size) == 32:
        return [Level(block=1, grid=8, side=0.75, prior=1, margin=margin)]
    return [
        Level(block=1, grid=16, side=0.375, prior=0, margin=margin),
        Level(block=2, grid=8, side=0.75, prior=1, margin=margin),
    ]


def candidate_count(image_size: int, *, drop_border: bool) -> int:
    """Return the number of crops, the whole image included."""
    return 1 + sum(level.count for level in crop_levels(image_size, drop_border=drop_border))


MAX_ANGLE = math.pi
MAX_COLOUR_SHIFTS = (math.pi / 2, 0.8, 0.8)
"""The furthest a policy may turn the hue (radians) and scale saturation and brightness."""

PATCH_GRID = 8
"""Learned CutMix centres a patch on one unit of a grid this many units wide."""
