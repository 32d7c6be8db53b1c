"""Loading a trained backbone's weights, to serve them or to train further."""

from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from models.backbones.networks.trunk import Trunk, channels_last
from models.backbones.records import Tower
from models.backbones.trained import TrainedBackbone, damaged
from models.backbones.weights import WEIGHTS_FILE, file_sha256


def read_weights(trained: TrainedBackbone, part: str) -> dict[str, Tensor]:
    """Return the state of the "trunk" or the "crops", after checking the file against its record."""
    path = trained.folder / WEIGHTS_FILE
    if not path.is_file() or file_sha256(path) != trained.record.sha256:
        raise damaged(trained.folder, WEIGHTS_FILE)
    tensors = safetensors.torch.load_file(path).items()
    return {name.removeprefix(f"{part}."): value for name, value in tensors if name.startswith(f"{part}.")}


def trained_module(tower: Tower) -> nn.Module:
    """Return the network from normalised images (n, 3, s, s) to pooled features (n, dim)."""
    trained = TrainedBackbone.read(Path(tower.source))
    trunk = Trunk(trained.record.network, trained.record.image_size)
    trunk.load_state_dict(read_weights(trained, "trunk"))
    return channels_last(nn.Sequential(trunk, nn.AdaptiveAvgPool2d(1), nn.Flatten()))
