"""The image towers of SigLIP 2 (Tschannen et al. 2025) and DINOv2 (Oquab et al. 2023)."""

import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from models.backbones.checkpoint import DEPTH, DINOV2_BLOCKS, SIGLIP_BLOCKS, BlockNames, Checkpoint
from models.backbones.devices import Compute
from models.backbones.int8_block import Int8Block, load_ranges
from models.backbones.layers import HEAD_DIM, Block, Layer, LayerNorm, Linear, Mlp
from models.backbones.records import Tower


class PatchEmbedding:
    """Normalised (batch, size, size, 3) pixels to (batch, patches, width) tokens with their positions."""

    def __init__(self, checkpoint: Checkpoint, name: str, positions: Tensor, size: int) -> None:
        weight = checkpoint[f"{name}.weight"]
        self._patch = weight.shape[-1]
        self._grid = size // self._patch
        weight = weight.permute(0, 2, 3, 1).flatten(1)
        # Always fp32: rounding here causes most of bf16's error on images with a blank background.
        device = checkpoint.compute.device
        self._project = Linear(weight, checkpoint[f"{name}.bias"], Compute(device, torch.float32))
        side = math.isqrt(len(positions))
        table = positions.T.reshape(1, -1, side, side)
        table = functional.interpolate(table, size=(self._grid, self._grid), mode="bicubic")
        self._positions = table.flatten(2).mT.contiguous().to(device)

    def __call__(self, pixels: Tensor) -> Tensor:
        grid, patch = self._grid, self._patch
        patches = pixels.reshape(-1, grid, patch, grid, patch * 3).transpose(2, 3)
        return self._project(patches.reshape(len(pixels), grid * grid, -1)).add_(self._positions)


def _blocks(tower: Tower, checkpoint: Checkpoint, names: BlockNames, count: int) -> list[Layer]:
    compute = checkpoint.compute
    ranges = load_ranges(tower) if compute.int8 else {}
    weights = (checkpoint.block(names, index) for index in range(count))
    return [
        Int8Block(block, ranges[index], compute) if index in ranges else Block(block, compute)
        for index, block in enumerate(weights)
    ]


class SiglipImageTower:
    def __init__(self, tower: Tower, weights: Path, compute: Compute) -> None:
        checkpoint = Checkpoint(weights, "vision_model.", compute)
        positions = checkpoint["embeddings.position_embedding.weight"]
        self._embed = PatchEmbedding(checkpoint, "embeddings.patch_embedding", positions, tower.size)
        self.blocks = _blocks(tower, checkpoint, SIGLIP_BLOCKS, DEPTH)
        self._norm = LayerNorm(*checkpoint.affine("post_layernorm"), compute)
        weight, bias, dim = (
            checkpoint["head.attention.in_proj_weight"],
            checkpoint["head.attention.in_proj_bias"],
            tower.dim,
        )
        probe = functional.linear(checkpoint["head.probe"], weight[:dim], bias[:dim])
        # The pooling has one fixed query, so its keys and values need never be made for each token: the query
        # folds into the keys' weights, whose bias the softmax cancels, and the values follow the average.
        keys, values = weight[dim:].view(2, -1, HEAD_DIM, dim)
        self._probes = checkpoint.placed((probe.view(-1, 1, HEAD_DIM) @ keys)[:, 0] * HEAD_DIM**-0.5)
        self._values, self._value_bias = checkpoint.placed(values), checkpoint.placed(bias[2 * dim :])
        self._project = Linear(*checkpoint.affine("head.attention.out_proj"), compute)
        self._mlp = Mlp(checkpoint.mlp("head.mlp", "head.layernorm", SIGLIP_BLOCKS.gelu), compute)

    def __call__(self, pixels: Tensor) -> Tensor:
        x = self._embed(pixels)
        for block in self.blocks:
            x = block(x)
        x = self._norm(x)
        averages = (self._probes @ x.mT).softmax(-1) @ x  # (batch, heads, width)
        values = torch.einsum("bhw,hvw->bhv", averages, self._values).flatten(1) + self._value_bias
        return self._mlp(self._project(values))


class Dinov2Tower:
    def __init__(self, tower: Tower, weights: Path, compute: Compute) -> None:
        checkpoint = Checkpoint(weights, "", compute)
        positions = checkpoint["embeddings.position_embeddings"][0]
        self._embed = PatchEmbedding(
            checkpoint, "embeddings.patch_embeddings.projection", positions[1:], tower.size
        )
        self._class_token = checkpoint.placed(checkpoint["embeddings.cls_token"] + positions[0])
        self.blocks = _blocks(tower, checkpoint, DINOV2_BLOCKS, DEPTH - 1)
        self._last = Block(checkpoint.block(DINOV2_BLOCKS, DEPTH - 1), compute)
        self._norm = LayerNorm(*checkpoint.affine("layernorm"), compute)

    def __call__(self, pixels: Tensor) -> Tensor:
        x = torch.cat([self._class_token.expand(len(pixels), -1, -1), self._embed(pixels)], dim=1)
        for block in self.blocks:
            x = block(x)
        return self._norm(self._last(x, keep=slice(0, 1)))[:, 0]
