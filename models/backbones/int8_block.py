"""An encoder block whose four products run in int8, with ranges that were measured once and ship here.

Fixed ranges keep an image's features independent of its batch, and let every rescaling fold into a weight.
Each input channel has its own step, after SmoothQuant (Xiao et al. 2023). The residual sum stays in fp32.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from models.backbones.devices import Compute
from models.backbones.layers import NORM_EPSILON, Affine, BlockWeights, Gelu, Linear, MlpWeights, attend
from models.backbones.records import Tower

_ROUNDED_MIDDLE = 128.5  # casting truncates


@dataclass(frozen=True)
class Grid:
    """Byte `b` of a layer's input stands for `middle + (b - 128) * step`. All are (channels,).

    After the GELU, the step is one for all channels, and zero for those too large to be held in a byte.
    """

    middle: Tensor
    step: Tensor
    mean: Tensor

    def __getitem__(self, channels: Tensor) -> "Grid":
        return Grid(self.middle[channels], self.step[channels], self.mean[channels])


def ranges_path(tower: Tower) -> Path:
    return Path(__file__).parent / "int8" / f"{tower.name}.v1.safetensors"


def load_ranges(tower: Tower) -> dict[int, dict[str, Grid]]:
    """The grids of each block that runs in int8, by block index and layer."""
    ranges: dict[int, dict[str, Grid]] = {}
    for name, rows in load_file(ranges_path(tower)).items():
        index, layer = name.split(".")
        ranges.setdefault(int(index), {})[layer] = Grid(*rows)
    return ranges


class Int8Linear:
    """Takes bytes on `grid`."""

    def __init__(self, layer: Affine, grid: Grid, gelu: Gelu | None = None) -> None:
        weight = layer.weight * grid.step
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / 127
        weight.div_(self._scales[:, None]).round_()
        # Exact at the mean input, so that rounding the weights adds no constant error.
        mean_bytes = (grid.mean - grid.middle) / grid.step + 128
        self._bias = layer.bias + layer.weight @ grid.mean - self._scales * (weight @ mean_bytes)
        self._weight = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._activation: tuple[str, list[float], str] = ("gelu" if gelu else "none", [], gelu or "")

    def __call__(self, x: Tensor, dtype: torch.dtype | None, step: float = 1.0, zero: int = 0) -> Tensor:
        """With no `dtype`, the output is bytes that stand for `(byte - zero) * step`."""
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            x,
            1.0,
            0,
            self._weight,
            self._scales,
            self._zeros,
            self._bias,
            step,
            zero,
            dtype,
            *self._activation,
        )
        return y

    def add_to(self, total: Tensor, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.onednn.qlinear_pointwise.binary(
            *(x, 1.0, 0, self._weight, self._scales, self._zeros, total, self._bias),
            *(1.0, 0, total.dtype, 1.0, 0, "sum", 1.0, *self._activation),
        )
        return y


class ByteNorm:
    """Layer normalisation that gives bytes on `grid`."""

    def __init__(self, norm: Affine, grid: Grid) -> None:
        self._weight = norm.weight / grid.step
        self._bias = (norm.bias - grid.middle) / grid.step + _ROUNDED_MIDDLE

    def __call__(self, x: Tensor) -> Tensor:
        return _bytes(functional.layer_norm(x, self._weight.shape, self._weight, self._bias, NORM_EPSILON))


class Int8Mlp:
    """Hidden channels pass as bytes where their grid has a step, and in floating point where it has none."""

    def __init__(self, weights: MlpWeights, grid: Grid, hidden: Grid, compute: Compute) -> None:
        def widen(channels: Tensor) -> Int8Linear:
            return Int8Linear(Affine(*(tensor[channels] for tensor in weights.widen)), grid, weights.gelu)

        small, (weight, bias) = hidden.step > 0, weights.narrow
        self._dtype = compute.dtype
        self._norm = ByteNorm(weights.norm, grid)
        self._widen, self._narrow = widen(~small), Linear(weight[:, ~small], bias, compute)
        self._in_bytes = None
        if small.any():
            hidden = hidden[small]
            self._in_bytes = (
                widen(small),
                Int8Linear(Affine(weight[:, small], torch.zeros_like(bias)), hidden),
            )
            self._step = float(hidden.step[0])
            self._zero = round(128 - float(hidden.middle[0]) / self._step)

    def __call__(self, x: Tensor) -> Tensor:
        normed = self._norm(x)
        if self._in_bytes is not None:
            widen, narrow = self._in_bytes
            x = narrow.add_to(x, widen(normed, None, self._step, self._zero))
        return x.add_(self._narrow(self._widen(normed, self._dtype)))


class Int8Block:
    def __init__(self, weights: BlockWeights, grids: dict[str, Grid], compute: Compute) -> None:
        self._dtype = compute.dtype
        self._norm = ByteNorm(weights.norm, grids["qkv"])
        self._qkv = Int8Linear(_values_in_steps(weights.qkv, grids["project"]), grids["qkv"])
        self._project = Int8Linear(weights.project, grids["project"])
        self._mlp = Int8Mlp(weights.mlp, grids["widen"], grids["narrow"], compute)

    def __call__(self, x: Tensor) -> Tensor:
        """(batch, tokens, width) to the same in fp32. An fp32 input is overwritten."""
        x = x.float()
        mixed = attend(*self._qkv(self._norm(x), self._dtype).chunk(3, dim=-1))
        return self._mlp(self._project.add_to(x, _bytes(mixed.float().add_(_ROUNDED_MIDDLE))))


def _values_in_steps(qkv: Affine, grid: Grid) -> Affine:
    """Attention averages the values, so putting them on the grid of its output puts that there too."""
    weight, bias, width = qkv.weight.clone(), qkv.bias.clone(), len(grid.step)
    weight[-width:] /= grid.step[:, None]
    bias[-width:] = (bias[-width:] - grid.middle) / grid.step
    return Affine(weight, bias)


def _bytes(x: Tensor) -> Tensor:
    return x.clamp_(0, 255).to(torch.uint8)
