"""Test-time views: several crops of a query, whose features are averaged.

Every image meets the same random numbers, so its views depend on nothing but its own pixels.
"""

from dataclasses import dataclass

import numpy as np
import torch

from models.images import Pixels
from models.training.augmenters import policy, transforms
from models.training.augmenters.insta_crop import InstaCrop
from models.training.networks.trunk import to_images, to_pixels

MIN_AREA = 0.8
"""Of a random view, as in Tang and Agrawal's comparison."""


@dataclass(frozen=True)
class Views:
    """`count` views: the image, then crops that are random or, given `crops`, drawn from that policy."""

    count: int
    crops: InstaCrop | None = None

    @torch.inference_mode()
    def __call__(self, pixels: Pixels) -> Pixels:
        """Map (n, s, s, 3) to (count, n, s, s, 3). Fewer views are the first of more."""
        generator = torch.Generator().manual_seed(0)
        images = to_images(torch.tensor(pixels))
        if self.crops is not None:
            log_probs = self.crops.log_probs(images.to(self.crops.boxes.device)).cpu()
        views = [pixels]
        for _ in range(1, self.count):
            if self.crops is None:
                boxes = transforms.random_boxes(generator, 1, MIN_AREA)
            else:
                choices = (log_probs + policy.gumbel(generator, log_probs.shape[1])).argmax(1)
                boxes = self.crops.boxes.cpu()[choices]
            views.append(to_pixels(transforms.crop(images, boxes)).numpy())
        return np.stack(views)
