"""Reading layers' weights from a `transformers` checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from models.backbones.devices import Compute
from models.backbones.layers import HEAD_DIM, Affine, BlockWeights, Gelu, MlpWeights
from models.errors import Unavailable

DEPTH = 12


@dataclass(frozen=True)
class BlockNames:
    """What a model family calls the parts of its blocks."""

    block: str
    norms: tuple[str, str]
    qkv: tuple[str, str, str]
    project: str
    gelu: Gelu
    layer_scales: tuple[str, str] | None = None


SIGLIP_BLOCKS = BlockNames(
    block="encoder.layers",
    norms=("layer_norm1", "layer_norm2"),
    qkv=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    project="self_attn.out_proj",
    gelu="tanh",
)
DINOV2_BLOCKS = BlockNames(
    block="encoder.layer",
    norms=("norm1", "norm2"),
    qkv=("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    project="attention.output.dense",
    gelu="none",
    layer_scales=("layer_scale1.lambda1", "layer_scale2.lambda1"),
)


class Checkpoint:
    """The tensors under one prefix of a safetensors file. They are mapped, so only what is read is loaded."""

    def __init__(self, path: Path, prefix: str, compute: Compute) -> None:
        self.compute = compute
        self._prefix = prefix
        try:
            self._file = safe_open(path, "pt")
        except SafetensorError as error:
            raise Unavailable(
                f"{path} is damaged. Delete it, and it will be downloaded again.", code="model_unavailable"
            ) from error

    def __getitem__(self, name: str) -> Tensor:
        tensor: Tensor = self._file.get_tensor(self._prefix + name)
        return tensor

    def placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.compute.device, self.compute.dtype, copy=True)

    def affine(self, name: str, scale: str | None = None) -> Affine:
        """A layer's weight and bias, with the layer scale that follows it folded in."""
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        if scale is not None:
            weight, bias = weight * self[scale][:, None], bias * self[scale]
        return Affine(weight, bias)

    def mlp(self, name: str, norm: str, gelu: Gelu, scale: str | None = None) -> MlpWeights:
        return MlpWeights(
            self.affine(norm), self.affine(f"{name}.fc1"), self.affine(f"{name}.fc2", scale), gelu
        )

    def block(self, names: BlockNames, index: int) -> BlockWeights:
        at = f"{names.block}.{index}."
        parts = zip(*(self.affine(at + name) for name in names.qkv), strict=True)
        scales = [at + name for name in names.layer_scales] if names.layer_scales else [None, None]
        return BlockWeights(
            norm=self.affine(at + names.norms[0]),
            qkv=Affine(*(torch.cat([query * HEAD_DIM**-0.5, key, value]) for query, key, value in parts)),
            project=self.affine(at + names.project, scales[0]),
            mlp=self.mlp(f"{at}mlp", at + names.norms[1], names.gelu, scales[1]),
        )
