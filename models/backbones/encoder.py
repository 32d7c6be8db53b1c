"""Running a tower: decoded images in, unit features out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.backbones.devices import Compute
from models.backbones.records import Tower
from models.backbones.vit import Dinov2Tower, SiglipImageTower
from models.backbones.weights import tower_weights
from models.images import Pixels

Network = Callable[[Tensor], Tensor]  # normalised (batch, size, size, 3) to (batch, dim)


class Encoder:
    def __init__(self, tower: Tower, compute: Compute, local_models: Path | None = None) -> None:
        self._compute = compute
        self._network = _load(tower, compute, local_models)
        std = torch.tensor(tower.std, device=compute.device)
        self._scale = 1 / (255 * std)
        self._shift = -torch.tensor(tower.mean, device=compute.device) / std

    @torch.inference_mode()
    def __call__(self, images: Pixels) -> NDArray[np.float32]:
        """(batch, size, size, 3) to (batch, dim)."""
        pixels = torch.from_numpy(images).to(self._compute.device)
        features = self._network(torch.addcmul(self._shift, pixels, self._scale).to(self._compute.dtype))
        return functional.normalize(features.float(), dim=-1).cpu().numpy()


def _load(tower: Tower, compute: Compute, local_models: Path | None) -> Network:
    network = {"siglip": SiglipImageTower, "dinov2": Dinov2Tower}[tower.architecture]
    return network(tower, tower_weights(tower, local_models), compute)
