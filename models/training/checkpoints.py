"""Everything that a run needs to go on from a step, in one safetensors file.

No random state is stored: each step's random numbers are a function of the seed and the step.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from models.errors import InvalidInput
from models.files import atomic_write

FORMAT_VERSION = 1
Epoch = dict[str, float]


@dataclass
class RunState:
    """A run after `step` steps.

    Attributes:
        history: One row of metrics for each finished epoch.
        sums: The metrics of the current epoch's steps, added up on the device.
        best: The weights after the epoch with the highest validation accuracy so far.
    """

    model: nn.Module
    optimizers: list[torch.optim.Optimizer]
    step: int = 0
    seconds: float = 0
    history: list[Epoch] = field(default_factory=list)
    sums: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)

    def tensors(self) -> dict[str, Tensor]:
        """Every tensor of the run, by a name whose first part says what it belongs to."""
        groups = {"model": self.model.state_dict(), "sums": self.sums, "best": self.best}
        for number, optimizer in enumerate(self.optimizers):
            for index, parameter in enumerate(optimizer.param_groups[0]["params"]):
                groups[f"optimizer{number}:{index}"] = optimizer.state.get(parameter, {})
        return {f"{group}|{name}": value for group, items in groups.items() for name, value in items.items()}

    def save(self, path: Path) -> None:
        """Replace the checkpoint atomically."""
        header = {
            "version": FORMAT_VERSION,
            "step": self.step,
            "seconds": self.seconds,
            "history": self.history,
        }
        write_tensors(path, self.tensors(), {"checkpoint": json.dumps(header)})

    def load(self, path: Path, device: torch.device) -> None:
        """Go back to the state that `save` wrote."""
        header, groups = _read(path)
        self.step, self.seconds, self.history = header["step"], header["seconds"], header["history"]
        self.model.load_state_dict(groups["model"])
        self.sums = {name: value.to(device) for name, value in groups.get("sums", {}).items()}
        self.best = groups.get("best", {})
        for number, optimizer in enumerate(self.optimizers):
            for index, parameter in enumerate(optimizer.param_groups[0]["params"]):
                # Moments take their parameter's device and memory layout; Adam counts steps on the host.
                optimizer.state[parameter] = {
                    name: value if name == "step" else torch.empty_like(parameter).copy_(value)
                    for name, value in groups.get(f"optimizer{number}:{index}", {}).items()
                }


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically. A full disk raises OSError."""
    plain = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with atomic_write(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, metadata))


def _read(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = json.loads(file.metadata()["checkpoint"])
            if header["version"] != FORMAT_VERSION:
                raise ValueError("another format")
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("|")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InvalidInput(
            "This run's checkpoint is damaged or comes from another release. "
            "Train under another name or seed to start afresh.",
            code="bad_checkpoint",
        ) from error
    return header, groups
