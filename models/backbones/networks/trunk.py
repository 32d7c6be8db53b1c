"""The network that turns images into features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.backbones.networks.stages import STAGES
from models.backbones.trained import NetworkName

DROPBLOCK_FROM_STAGE = 2


class Trunk(nn.Module):
    """A stack of stages. It draws no random numbers, so it compiles to one static graph."""

    def __init__(self, network: NetworkName, image_size: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(STAGES[network]())
        self.map_shapes = self._trace_shapes(image_size)
        self.dim = self.map_shapes[-1][0]
        # 2, 4 and 5 at 32, 64 and 84 pixels, as published for ResNet-12.
        self.block_size = image_size // 16

    def forward(self, images: Tensor, mix: Tensor | None = None, masks: Sequence[Tensor] = ()) -> Tensor:
        """Map images (n, 3, s, s) in [-1, 1] to feature maps (n, dim, h, w).

        `mix` (stages, n) is how much of the batch's previous image to blend into each one
        before each stage. `masks`, from `draw_masks`, multiply the stages' outputs.
        """
        maps = images
        for index, stage in enumerate(self.stages):
            if mix is not None:
                maps = maps.lerp(maps.roll(1, 0), mix[index, :, None, None, None].to(maps.dtype))
            maps = stage(maps)
            if masks:
                maps = maps * masks[index].to(maps.dtype)
        return maps

    def draw_masks(self, count: int, rate: float, generator: torch.Generator) -> list[Tensor]:
        """Draw dropout masks for the early stages and DropBlock masks for the late ones."""
        if rate == 0:
            return []
        masks = []
        for index, (channels, side, _) in enumerate(self.map_shapes):
            block = self.block_size if index >= DROPBLOCK_FROM_STAGE else 1
            seeds = side - block + 1
            noise = torch.rand(
                count, seeds, seeds, channels, generator=generator, device=generator.device
            ).permute(0, 3, 1, 2)
            dropped = (noise < rate * side**2 / (block * seeds) ** 2).float()
            if block > 1:
                dropped = functional.max_pool2d(functional.pad(dropped, [block - 1] * 4), block, 1)
            kept = 1 - dropped
            masks.append(kept / kept.mean())
        return masks

    @torch.no_grad()
    def _trace_shapes(self, image_size: int) -> list[tuple[int, ...]]:
        # An empty batch gives the shapes without computing anything.
        maps = torch.empty(0, 3, image_size, image_size)
        self.eval()
        shapes = [tuple((maps := stage(maps)).shape[1:]) for stage in self.stages]
        self.train()
        return shapes


def initialise(module: nn.Module, generator: torch.Generator) -> None:
    """Draw the weights of every convolution and linear layer from `generator`."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", generator=generator)
        elif isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01, generator=generator)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def channels_last(module: nn.Module) -> nn.Module:
    """Lay a module's filters out as the fastest convolutions want them, in place."""
    module.to(memory_format=torch.channels_last)
    return module


def to_images(pixels: Tensor) -> Tensor:
    """Turn uint8 (n, s, s, 3) into channels-last floats (n, 3, s, s) in [-1, 1]."""
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    """Turn floats (n, 3, s, s) in [-1, 1] back into uint8 (n, s, s, 3)."""
    return ((images + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
