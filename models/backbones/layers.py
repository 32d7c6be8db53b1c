"""Transformer layers for inference, shared by SigLIP 2's two towers and DINOv2.

They stand in for `transformers`' modules so that weights are packed once for oneDNN, and each activation and
residual sum is fused into the product before it. A test holds their output to that library's.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from models.backbones.devices import Compute

HEAD_DIM = 64
NORM_EPSILON = 1e-6
Gelu = Literal["none", "tanh"]  # the approximation
Layer = Callable[..., Tensor]


class Affine(NamedTuple):
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class MlpWeights:
    norm: Affine
    widen: Affine
    narrow: Affine
    gelu: Gelu


@dataclass(frozen=True)
class BlockWeights:
    """A pre-norm encoder block, in fp32. `qkv` gives queries that already carry the attention scale."""

    norm: Affine
    qkv: Affine
    project: Affine
    mlp: MlpWeights


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor, compute: Compute, *, gelu: Gelu | None = None) -> None:
        self._gelu = gelu
        self._bias = bias.to(compute.device, compute.dtype, copy=True)
        self._packed = compute.device.type == "cpu" and _has_onednn(compute.dtype)
        weight = weight.to(compute.device, compute.dtype, copy=True)
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if self._packed else weight

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if not self._packed:
            y = functional.linear(x, self._weight, self._bias)
            y = functional.gelu(y, approximate=self._gelu) if self._gelu else y
            return y if residual is None else y.add_(residual)
        fused, layer = torch.ops.mkldnn._linear_pointwise, (self._weight, self._bias)
        if residual is None:
            return cast(Tensor, fused(x, *layer, "gelu" if self._gelu else "none", [], self._gelu or ""))
        return cast(Tensor, fused.binary(x, residual.to(x.dtype), *layer, "add"))


class LayerNorm:
    def __init__(self, weight: Tensor, bias: Tensor, compute: Compute) -> None:
        self._weight = weight.to(compute.device, compute.dtype, copy=True)
        self._bias = bias.to(compute.device, compute.dtype, copy=True)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype)
        return functional.layer_norm(x, self._weight.shape, self._weight, self._bias, NORM_EPSILON)


class Mlp:
    """Pre-norm, with its residual sum."""

    def __init__(self, weights: MlpWeights, compute: Compute) -> None:
        self._norm = LayerNorm(*weights.norm, compute)
        self.widen: Layer = Linear(*weights.widen, compute, gelu=weights.gelu)
        self.narrow: Layer = Linear(*weights.narrow, compute)

    def __call__(self, x: Tensor) -> Tensor:
        return self.narrow(self.widen(self._norm(x)), x)


class Block:
    def __init__(self, weights: BlockWeights, compute: Compute) -> None:
        self._norm = LayerNorm(*weights.norm, compute)
        self.qkv: Layer = Linear(*weights.qkv, compute)
        self.project: Layer = Linear(*weights.project, compute)
        self.mlp = Mlp(weights.mlp, compute)

    def __call__(self, x: Tensor, keep: slice = slice(None)) -> Tensor:
        """(batch, tokens, width) to the same for the tokens in `keep`: a last block needs only one."""
        query, key, value = self.qkv(self._norm(x)).chunk(3, dim=-1)
        return self.mlp(self.project(attend(query[:, keep], key, value), x[:, keep].contiguous()))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Multi-head attention on (batch, tokens, width) tensors, with no further scaling."""
    query, key, value = (x.unflatten(-1, (-1, HEAD_DIM)).transpose(1, 2) for x in (query, key, value))
    if query.device.type == "cpu" and query.dtype == torch.bfloat16 and _has_onednn(query.dtype):
        # In these three steps oneDNN takes under half the time of the fused CPU kernel at these lengths.
        scores = query.contiguous() @ key.contiguous().mT
        mixed = scores.to_mkldnn().softmax(-1).to_dense() @ value.contiguous()
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, scale=1.0)
    return mixed.transpose(1, 2).flatten(2)


@functools.cache
def _has_onednn(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability()[:3] != "AVX":
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
