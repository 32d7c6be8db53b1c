"""Where networks run, and at what precision."""

from dataclasses import dataclass

import torch

from models.errors import Unavailable


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # whether most blocks of the built-in image towers multiply in int8


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA when present. A device asked for by name is never swapped for another."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise Unavailable(
            f"The device {name!r} cannot be used here. Set FEWSIGHT_DEVICE to auto, cpu or a CUDA device.",
            code="device_unavailable",
        ) from error


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware has bf16 instructions; emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_compute(device_name: str = "auto", precision: str = "auto") -> Compute:
    device = choose_device(device_name)
    if precision != "auto":
        return Compute(device, torch.bfloat16 if precision == "bf16" else torch.float32)
    # Without VNNI, int8 products saturate their 16-bit sums, and gain little speed.
    int8 = device.type == "cpu" and torch.cpu._is_vnni_supported()
    return Compute(device, torch.bfloat16 if has_bf16(device) else torch.float32, int8)
