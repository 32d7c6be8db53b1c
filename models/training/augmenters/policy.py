"""What the learned augmenters share: a small network, a sampler and the control of entropy."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.backbones.networks.stages import PreActivationBlock, conv
from models.training.augmenters.transforms import uniform
from models.training.recipes.schema import MetaTrainRecipe

WIDTHS = (8, 16, 32)
TREND_TOLERANCE = 0.005


class PolicyNetwork(nn.Module):
    """InstaAug's network (Miao et al. 2022): a strided stem and three residual blocks.

    Augmenters hold it as `glance`, which is its key in stored weights.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.stem = conv(3, WIDTHS[0], stride=2)
        self.blocks = nn.ModuleList(
            PreActivationBlock(inputs, outputs, stride)
            for inputs, outputs, stride in zip((8, 8, 16), WIDTHS, (1, 2, 2), strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return each block's maps, a half, a quarter and an eighth of `size` wide."""
        images = images.detach()
        if images.shape[-1] != self.size:
            images = functional.interpolate(images, self.size, mode="bilinear", antialias=True)
        maps = self.stem(images)
        return [maps := block(maps) for block in self.blocks]


class UnitScores(nn.Module):
    """Scores for each unit of a map: a 1x1 convolution and a bias for each position."""

    def __init__(self, width: int, grid: int, outputs: int = 1) -> None:
        super().__init__()
        self.project = nn.Linear(width, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs, grid, grid))

    def forward(self, maps: Tensor) -> Tensor:
        """Map (n, width, grid, grid) to (n, outputs, grid, grid)."""
        scores: Tensor = self.project(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return scores + self.bias


def whole_image_head(outputs: int) -> nn.Module:
    """Return a layer that maps the last maps of a `PolicyNetwork` to (n, outputs).

    It averages first. InstaAug's convolution over the whole map has 16 times the weights of a unit's
    score, so under Adam it changes faster and drives the whole image's probability to zero.
    """
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], outputs))


def gumbel(generator: torch.Generator, *shape: int) -> Tensor:
    """Draw noise whose sum with log-probabilities has its maximum at an exact sample."""
    return -(-uniform(generator, *shape, low=1e-20).log()).log()


def choose(log_probs: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Sample along the last axis: the choices, their log-probabilities and the mean entropy."""
    choices = (log_probs + gumbel(generator, *log_probs.shape)).argmax(-1)
    entropy = -(log_probs.exp() * log_probs).sum(-1).mean()
    return choices, log_probs.gather(-1, choices[..., None])[..., 0], entropy


class EntropyController(nn.Module):
    """Moves lambda, the weight of the entropy bonus, to hold the entropy in a band.

    Lambda moves when the entropy is on the same side of the band twice running and is not
    already heading back. That rule alone is slow and can only push the entropy up, so a policy
    whose loss is flat runs to the top of its range and saturates. The recipe's `band_stiffness`
    adds a proportional term that acts at once, on either side. All state is on the device.
    """

    moves: Tensor
    previous: Tensor

    def __init__(self, band: Sequence[float], recipe: MetaTrainRecipe) -> None:
        super().__init__()
        # The entropy settles at the edge that it is pushed back from, so the edges are drawn in.
        margin = (band[1] - band[0]) / 4
        self.low, self.high = band[0] + margin, band[1] - margin
        self.start, self.factor = recipe.lambda_start, recipe.lambda_factor
        self.most_moves, self.stiffness = recipe.lambda_moves, recipe.band_stiffness
        self.register_buffer("moves", torch.zeros(()))
        self.register_buffer("previous", torch.tensor((self.low + self.high) / 2))

    def forward(self, entropy: Tensor) -> tuple[Tensor, Tensor]:
        """Take one step's mean entropy into account. Return lambda, and the proportional term to add."""
        entropy = entropy.detach()
        trend = entropy - self.previous
        too_low = (entropy.maximum(self.previous) < self.low) & (trend <= TREND_TOLERANCE)
        too_high = (entropy.minimum(self.previous) > self.high) & (trend >= -TREND_TOLERANCE)
        self.moves.add_(too_low.float() - too_high.float())
        self.moves.clamp_(-self.most_moves, self.most_moves)
        self.previous.copy_(entropy)
        pull = self.stiffness * (entropy.clamp(self.low, self.high) - entropy)
        return self.start * torch.pow(self.factor, self.moves), pull
