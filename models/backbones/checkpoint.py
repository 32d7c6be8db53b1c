"""Building inference layers from a `transformers` checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from models.backbones.devices import Compute
from models.backbones.layers import HEAD_DIM, Block, Gelu, LayerNorm, Linear, Mlp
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

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(self[f"{name}.weight"], self[f"{name}.bias"], self.compute)

    def linear(self, name: str, *, gelu: Gelu | None = None, scale: str | None = None) -> Linear:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        if scale is not None:
            weight, bias = weight * self[scale][:, None], bias * self[scale]
        return Linear(weight, bias, self.compute, gelu=gelu)

    def mlp(self, name: str, norm: str, gelu: Gelu, scale: str | None = None) -> Mlp:
        return Mlp(
            self.norm(norm), self.linear(f"{name}.fc1", gelu=gelu), self.linear(f"{name}.fc2", scale=scale)
        )

    def blocks(self, names: BlockNames) -> list[Block]:
        return [self._block(f"{names.block}.{index}.", names) for index in range(DEPTH)]

    def _block(self, at: str, names: BlockNames) -> Block:
        def joined(kind: str) -> Tensor:
            query, key, value = (self[f"{at}{name}.{kind}"] for name in names.qkv)
            return torch.cat([query * HEAD_DIM**-0.5, key, value])

        scales = [at + name for name in names.layer_scales] if names.layer_scales else [None, None]
        return Block(
            norm=self.norm(at + names.norms[0]),
            qkv=Linear(joined("weight"), joined("bias"), self.compute),
            project=self.linear(at + names.project, scale=scales[0]),
            mlp=self.mlp(f"{at}mlp", at + names.norms[1], names.gelu, scales[1]),
        )
