"""Any timm model as a tower."""

import functools
from pathlib import Path

import timm
import torch
from timm.data.config import resolve_model_data_config

from models.backbones.records import Tower
from models.backbones.weights import WEIGHTS_FILE, fetch, file_sha256
from models.errors import InvalidInput


@functools.cache
def timm_record(name: str, local_models: Path | None) -> Tower:
    """`name` is timm's own, such as `resnet18.a1_in1k`, or a hub repository in timm's format."""
    source = name if "/" in name else f"timm/{name}"
    folder = _folder(source, local_models)
    try:
        model = timm.create_model(f"local-dir:{folder}", num_classes=0).eval()
    except (KeyError, RuntimeError, ValueError) as error:
        raise InvalidInput(
            f"{source} is not a model that this timm can build. Check FEWSIGHT_TIMM_MODELS.",
            code="unknown_backbone",
        ) from error
    config = resolve_model_data_config(model)
    size = config["input_size"][-1]
    with torch.inference_mode():
        dim = model(torch.zeros(1, 3, size, size)).shape[-1]
    return Tower(
        name=name,
        architecture="timm",
        source=source,
        revision="main",
        sha256=file_sha256(folder / WEIGHTS_FILE),
        dim=dim,
        size=size,
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        licence=f"https://huggingface.co/{source}",
    )


def timm_module(tower: Tower, local_models: Path | None) -> torch.nn.Module:
    return timm.create_model(
        f"local-dir:{_folder(tower.source, local_models)}", pretrained=True, num_classes=0
    )


def _folder(source: str, local_models: Path | None) -> Path:
    fetch(source, "config.json", revision="main", local_models=local_models)
    return fetch(source, WEIGHTS_FILE, revision="main", local_models=local_models).parent
