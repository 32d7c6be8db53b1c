"""The weights of a trained backbone: saving them, and loading them to serve or to train further."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from models.backbones.records import Tower
from models.backbones.trained import TrainedBackbone, damaged
from models.backbones.weights import WEIGHTS_FILE, file_sha256
from models.errors import InvalidInput
from models.training.augmenters.insta_crop import InstaCrop
from models.training.checkpoints import write_tensors
from models.training.networks.trunk import Trunk, channels_last


def save_weights(folder: Path, trunk: Trunk, crops: InstaCrop | None) -> str:
    """Write the trunk and its crop policy, without the heads, and return the file's SHA-256."""
    parts = nn.ModuleDict({"trunk": trunk} | ({"crops": crops} if crops else {}))
    write_tensors(folder / WEIGHTS_FILE, parts.state_dict())
    return file_sha256(folder / WEIGHTS_FILE)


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
