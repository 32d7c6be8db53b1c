"""Image transforms with one setting for each image. Images are (n, 3, s, s) in [-1, 1]."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(generator: torch.Generator, *shape: int, low: float = 0, high: float = 1) -> Tensor:
    """Draw uniform numbers on the generator's device."""
    return torch.empty(shape, device=generator.device).uniform_(low, high, generator=generator)


def beta22(generator: torch.Generator, count: int) -> Tensor:
    """Draw from Beta(2, 2), which is the law of the median of three uniform numbers."""
    return uniform(generator, count, 3).sort(1).values[:, 1]


def random_boxes(generator: torch.Generator, count: int, min_area: float) -> Tensor:
    """Draw boxes (count, 4) for `crop` inside the image, with aspect ratios from 3/4 to 4/3."""
    area = uniform(generator, count, 1, low=min_area)
    # A large box cannot be far from square and still fit.
    stretch = uniform(generator, count, 1, low=-1) * (-area.log()).clamp(max=math.log(4 / 3))
    sides = (area * torch.cat([stretch, -stretch], 1).exp()).sqrt()
    return torch.cat([(1 - sides) * uniform(generator, count, 2, low=-1), sides], 1)


def crop(images: Tensor, boxes: Tensor) -> Tensor:
    """Resize one box of each image to full size, with grey outside the image.

    A row of `boxes` (n, 4) is the centre's x and y in [-1, 1], then the width and height in
    image sides.
    """
    x, y, width, height = boxes[:, :, None, None].unbind(1)
    axis = unit_centres(images.shape[-1], images.device)
    return _sample(images, x + width * axis, y + height * axis[:, None])


def rotate(images: Tensor, angles: Tensor) -> Tensor:
    """Turn each image anticlockwise by its angle (n,) in radians, differentiably."""
    cos, sin = angles.cos()[:, None, None], angles.sin()[:, None, None]
    axis = unit_centres(images.shape[-1], images.device)
    return _sample(images, cos * axis - sin * axis[:, None], sin * axis + cos * axis[:, None])


def quarter_turn(images: Tensor, turns: Tensor) -> Tensor:
    """Turn each image anticlockwise by its number (n,) of right angles, from 0 to 3, exactly."""
    turns = turns[:, None, None, None]
    images = torch.where(turns % 2 == 0, images, images.rot90(1, (2, 3)))
    return torch.where(turns < 2, images, images.flip(2, 3))


def recolour(images: Tensor, shifts: Tensor) -> Tensor:
    """Shift hue (radians), saturation and brightness (relative) by `shifts` (n, 3).

    Hue turns about the grey axis of RGB. Unlike a trip through HSV this is linear in the
    pixels and has a gradient at grey.
    """
    hue, saturation, brightness = shifts[:, :, None, None, None].unbind(1)
    grey = images.mean(1, keepdim=True)
    across = (images.roll(1, 1) - images.roll(-1, 1)) / math.sqrt(3)
    colour = (images - grey) * hue.cos() + across * hue.sin()
    return ((grey + (1 + saturation) * colour + 1) * (1 + brightness) - 1).clamp(-1, 1)


def jitter(images: Tensor, generator: torch.Generator, strength: float) -> Tensor:
    """Scale the saturation, contrast and brightness of each image by up to 1 ± `strength`."""
    scales = uniform(generator, 3, len(images), 1, 1, 1, low=1 - strength, high=1 + strength)
    grey = images.mean(1, keepdim=True)
    images = grey.lerp(images, scales[0])
    images = grey.mean((2, 3), keepdim=True).lerp(images, scales[1])
    return ((images + 1) * scales[2] - 1).clamp(-1, 1)


def unit_centres(count: int, device: torch.device | None = None) -> Tensor:
    """Return the centres of `count` equal cells that span [-1, 1]."""
    return (2 * torch.arange(count, device=device) + 1) / count - 1


def _sample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    shape = (len(images), *images.shape[2:])
    grid = torch.stack([x.expand(shape), y.expand(shape)], -1)
    return functional.grid_sample(images, grid, align_corners=False)
