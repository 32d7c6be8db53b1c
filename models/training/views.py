"""Test-time views: several crops of a query, whose features are averaged.

Every image gets the same random numbers, so its views depend on nothing but its own pixels.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from models.backbones.networks.loading import read_weights
from models.backbones.networks.trunk import to_images, to_pixels
from models.backbones.records import Tower
from models.backbones.trained import TrainedBackbone
from models.data.images import Pixels
from models.errors import InvalidInput
from models.training.augmenters import policy, transforms
from models.training.augmenters.insta_crop import InstaCrop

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


def load_crops(tower: Tower, device: torch.device) -> InstaCrop:
    """Return the crop policy that was trained with a tower."""
    trained = TrainedBackbone.read(Path(tower.source)) if tower.architecture == "trained" else None
    if trained is None or not trained.record.learned_crops:
        raise InvalidInput(
            f"The backbone {tower.name!r} has no learned crops. Ask for random views, or meta-train a "
            "backbone with the insta-crop augmenter.",
            code="no_learned_crops",
        )
    crops = InstaCrop(tower.size, drop_border=trained.record.drop_border)
    crops.load_state_dict(read_weights(trained, "crops"))
    return crops.eval().to(device)
