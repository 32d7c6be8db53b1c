"""Running a backbone: decoded images in, wire features out."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.backbones.cuda_graphs import Graphed
from models.backbones.devices import Compute
from models.backbones.networks.loading import trained_module
from models.backbones.records import Backbone, Tower
from models.backbones.vit import Dinov2Tower, SiglipImageTower
from models.backbones.weights import tower_weights
from models.data.images import Pixels

Network = Callable[[Tensor], Tensor]  # normalised fp32 (batch, size, size, 3) to (batch, dim)


class TowerEncoder:
    """uint8 (batch, size, size, 3) on the device to unit (batch, dim)."""

    def __init__(self, tower: Tower, compute: Compute, local_models: Path | None = None) -> None:
        self.network = _load(tower, compute, local_models)
        std = torch.tensor(tower.std, device=compute.device)
        self._scale = 1 / (255 * std)
        self._shift = -torch.tensor(tower.mean, device=compute.device) / std

    def __call__(self, pixels: Tensor) -> Tensor:
        features = self.network(torch.addcmul(self._shift, pixels, self._scale))
        return functional.normalize(features.float(), dim=-1)


class Encoder:
    """`towers` follow `backbone.parts`; backbones that have a tower in common share it."""

    def __init__(self, backbone: Backbone, towers: Sequence[TowerEncoder], compute: Compute) -> None:
        self._parts = list(zip(towers, backbone.weights, strict=True))
        self._device = compute.device
        # Third-party modules may use operations that a CUDA graph cannot capture.
        ours = not any(isinstance(tower.network, ModuleTower) for tower in towers)
        self._graphed = Graphed(self.forward, self._device) if ours and self._device.type == "cuda" else None

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        if self._graphed is not None:
            return self._graphed(images).cpu().numpy()
        return self.forward(torch.from_numpy(np.stack(images)).to(self._device)).cpu().numpy()

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([tower(pixels) * weight**0.5 for tower, weight in self._parts], dim=1)


class ModuleTower:
    """A torch module that takes channels first, run as a tower."""

    def __init__(self, module: torch.nn.Module, compute: Compute) -> None:
        self._module = module.eval().to(compute.device)
        self._compute = compute

    def __call__(self, pixels: Tensor) -> Tensor:
        device, dtype = self._compute.device, self._compute.dtype
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            features: Tensor = self._module(pixels.permute(0, 3, 1, 2))
        return features


def _load(tower: Tower, compute: Compute, local_models: Path | None) -> Network:
    if tower.architecture == "timm":
        from models.backbones.timm_models import timm_module  # timm takes seconds to import

        return ModuleTower(timm_module(tower, local_models), compute)
    if tower.architecture == "trained":
        return ModuleTower(trained_module(tower), compute)
    network = SiglipImageTower if tower.architecture == "siglip" else Dinov2Tower
    return network(tower, tower_weights(tower, local_models), compute)
