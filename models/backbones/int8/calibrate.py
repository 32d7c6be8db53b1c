"""Measuring the ranges that `int8_block.py` runs on.

`python -m models.backbones.int8.calibrate FOLDER` rewrites the shipped files from the images in a folder.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from models.backbones.checkpoint import DINOV2_BLOCKS, SIGLIP_BLOCKS, Checkpoint
from models.backbones.devices import choose_compute
from models.backbones.encoder import TowerEncoder
from models.backbones.int8_block import ranges_path
from models.backbones.layers import Block, Layer
from models.backbones.records import BUILT_IN, Tower
from models.backbones.vit import Dinov2Tower, SiglipImageTower
from models.backbones.weights import tower_weights
from models.data.folders import image_files, read_image
from models.data.images import decode

# The factor by which a byte's range exceeds the measured one, for images unlike those measured.
HEADROOM = {"qkv": 1.4, "project": 2.0, "widen": 1.4}
# GELU outputs share one step. Channels above the first value stay floats; bytes clip at the second.
HIDDEN_SPLIT, HIDDEN_TOP = 3.5, 6.0
GELU_FLOOR = 0.17
CHANNEL_GROUP = 64  # oneDNN's block of output channels


@torch.inference_mode()
def calibrate(tower: Tower, images: Sequence[bytes]) -> dict[str, Tensor]:
    """Rows of middle, step and mean, named BLOCK.LAYER."""
    compute = choose_compute("cpu", "bf16")
    encoder = TowerEncoder(tower, compute)
    assert isinstance(encoder.network, SiglipImageTower | Dinov2Tower)
    seen: dict[str, list[Tensor]] = defaultdict(list)
    # The first block stays in floating point: in int8 it alone takes line drawings to a cosine of 0.98.
    blocks = list(enumerate(encoder.network.blocks))[1:]
    for index, block in blocks:
        assert isinstance(block, Block)
        for owner, name in ((block, "qkv"), (block, "project"), (block.mlp, "widen"), (block.mlp, "narrow")):
            setattr(owner, name, _recording(getattr(owner, name), seen[f"{index}.{name}"]))
    for data in images:
        encoder(torch.from_numpy(decode(data, tower.size)[np.newaxis]))

    prefix, names = (
        ("vision_model.", SIGLIP_BLOCKS) if tower.architecture == "siglip" else ("", DINOV2_BLOCKS)
    )
    checkpoint = Checkpoint(tower_weights(tower, None), prefix, compute)
    grids = {}
    for index, _ in blocks:
        weights = checkpoint.block(names, index)
        for name, layer in (("qkv", weights.qkv), ("project", weights.project), ("widen", weights.mlp.widen)):
            grids[f"{index}.{name}"] = _smoothed(
                torch.stack(seen[f"{index}.{name}"]), layer.weight, HEADROOM[name]
            )
        grids[f"{index}.narrow"] = _hidden(torch.stack(seen[f"{index}.narrow"]))
    return grids


def _recording(layer: Layer, records: list[Tensor]) -> Layer:
    def record(x: Tensor, *rest: Tensor) -> Tensor:
        rows = x.float().flatten(0, 1)
        records.append(torch.stack([rows.amin(0), rows.amax(0), rows.mean(0), rows.square().mean(0)]))
        return layer(x, *rest)

    return record


def _smoothed(records: Tensor, weight: Tensor, headroom: float) -> Tensor:
    """Split the rounding error between inputs and weights so that the output's error is smallest."""
    low, high, mean = records[:, 0].amin(0), records[:, 1].amax(0), records[:, 2].mean(0)
    variance = (records[:, 3].mean(0) - mean.square()).clamp(min=0)
    limit = (high - low) / 2 * headroom + 1e-6

    def steps(share: float) -> Tensor:
        step: Tensor = limit**share / weight.norm(dim=0).clamp(min=1e-8) ** (1 - share)
        return step * (limit / step).max() / 127

    def error(step: Tensor) -> float:
        scaled = weight * step
        from_weights = (scaled.abs().amax(1) / 127).square().sum() * (variance / step.square()).sum()
        return float(scaled.square().sum() + from_weights)

    return torch.stack([(low + high) / 2, min(map(steps, (0.3, 0.5, 0.7, 0.85, 1.0)), key=error), mean])


def _hidden(records: Tensor) -> Tensor:
    high, mean = records[:, 1].amax(0), records[:, 2].mean(0)
    size = (HIDDEN_TOP + GELU_FLOOR) / 255
    step = torch.full_like(high, size)
    large = (int((high > HIDDEN_SPLIT).sum()) // CHANNEL_GROUP + 1) * CHANNEL_GROUP
    # If most channels are large, other images make the rest large too, so all stay in floating point.
    step[high.topk(large if 2 * large < len(high) else len(high)).indices] = 0
    return torch.stack([torch.full_like(high, (128 - round(GELU_FLOOR / size)) * size), step, mean])


if __name__ == "__main__":
    files = [read_image(path) for path in image_files(Path(sys.argv[1]))]
    for built_in in {tower for backbone in BUILT_IN.values() for tower in backbone.parts}:
        save_file(calibrate(built_in, files), ranges_path(built_in), {"space": built_in.space})
