"""The layers of each network, as stages between which features can be mixed or dropped.

ResNet-12 follows Lee et al. 2019 (MetaOptNet); WRN-28-10 follows Zagoruyko and Komodakis 2016.
"""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from models.backbones.trained import NetworkName


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    """Return a bias-free convolution that keeps the side of its input at stride 1."""
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


class PooledBlock(nn.Module):
    """ResNet-12's block: three convolutions and a shortcut, then 2x2 max-pooling."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(inputs, outputs),
            nn.BatchNorm2d(outputs),
            nn.LeakyReLU(0.1, inplace=True),
            conv(outputs, outputs),
            nn.BatchNorm2d(outputs),
            nn.LeakyReLU(0.1, inplace=True),
            conv(outputs, outputs),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Sequential(conv(inputs, outputs, 1), nn.BatchNorm2d(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        """Map (n, inputs, s, s) to (n, outputs, s // 2, s // 2)."""
        # The activation is monotonic, so pooling first gives the same for a quarter of the work.
        pooled = functional.max_pool2d(self.body(maps) + self.shortcut(maps), 2)
        return functional.leaky_relu(pooled, 0.1)


class PreActivationBlock(nn.Module):
    """The residual block of wide ResNets and of the policy network."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.body = nn.Sequential(
            conv(inputs, outputs, stride=stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            conv(outputs, outputs),
        )
        reshapes = inputs != outputs or stride != 1
        self.shortcut = conv(inputs, outputs, 1, stride) if reshapes else None

    def forward(self, maps: Tensor) -> Tensor:
        """Map (n, inputs, s, s) to (n, outputs, s / stride, s / stride)."""
        active = functional.relu(self.norm(maps), inplace=True)
        summed: Tensor = self.body(active) + (self.shortcut(active) if self.shortcut else maps)
        return summed


def _conv4() -> list[nn.Module]:
    # Narrow where the maps are large, and pooled before the norm: both save memory traffic,
    # which is what limits a small network on a CPU.
    return [
        nn.Sequential(conv(inputs, outputs), nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())
        for inputs, outputs in pairwise((3, 32, 64, 128, 256))
    ]


def _resnet12() -> list[nn.Module]:
    return [PooledBlock(*widths) for widths in pairwise((3, 64, 160, 320, 640))]


def _wide_resnet() -> list[nn.Module]:
    def group(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        rest = [PreActivationBlock(outputs, outputs) for _ in range(3)]
        return [PreActivationBlock(inputs, outputs, stride), *rest]

    return [
        nn.Sequential(conv(3, 16), *group(16, 160, 1)),
        nn.Sequential(*group(160, 320, 2)),
        nn.Sequential(*group(320, 640, 2)),
        nn.Sequential(nn.BatchNorm2d(640), nn.ReLU()),
    ]


STAGES: dict[NetworkName, Callable[[], list[nn.Module]]] = {
    "conv4": _conv4,
    "resnet12": _resnet12,
    "wrn-28-10": _wide_resnet,
}
