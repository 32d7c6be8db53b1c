"""A recipe's augmenters, applied in order, and the loss that trains the learned ones."""

import torch
from torch import Tensor, nn

from models.training.augmenters.fixed import AugmentedBatch, CutMix, RandomCrop
from models.training.augmenters.insta_crop import BlindCrop, InstaCrop
from models.training.augmenters.insta_cutmix import InstaCutMix
from models.training.augmenters.insta_range import insta_colour, insta_rotation
from models.training.augmenters.policy import EntropyController
from models.training.recipes.schema import BAND_SETTINGS, MIXERS, AugmenterName, MetaTrainRecipe


class Chain(nn.Module):
    """The augmenters by name, with an entropy controller for each learned one."""

    def __init__(self, recipe: MetaTrainRecipe) -> None:
        super().__init__()
        self.bands: dict[str, list[float]] = {
            name: getattr(recipe, BAND_SETTINGS[name]) for name in recipe.augmenters if name in BAND_SETTINGS
        }
        self.augmenters = nn.ModuleDict({name: _build(name, recipe) for name in recipe.augmenters})
        self.controllers = nn.ModuleDict(
            {name: EntropyController(band, recipe) for name, band in self.bands.items()}
        )

    def crops(self) -> InstaCrop | None:
        """Return the chain's InstaCrop, which can also choose test-time views."""
        return next((part for part in self.augmenters.values() if type(part) is InstaCrop), None)

    def forward(self, images: Tensor, group: int, generator: torch.Generator) -> AugmentedBatch:
        """Augment queries (n, 3, s, s) that lie in episodes of `group` images."""
        batch = AugmentedBatch.start(images, group)
        for augmenter in self.augmenters.values():
            batch = augmenter(batch, generator)
        return batch

    @torch.no_grad()
    def unmixed(self, images: Tensor, generator: torch.Generator) -> Tensor:
        """Augment images that must keep their one label, such as support images."""
        batch = AugmentedBatch.start(images)
        for name, augmenter in self.augmenters.items():
            if name not in MIXERS:
                batch = augmenter(batch, generator)
        return batch.images

    def policy_loss(self, batch: AugmentedBatch, losses: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return what to add to the mean of `losses` (episodes, queries), and the trace to log.

        Discrete choices learn by REINFORCE. Continuous ones already get a gradient from `losses`.
        """
        loss = (advantages(losses.detach()).flatten() * batch.log_prob).mean()
        trace: dict[str, Tensor] = {}
        for (name, control), entropy in zip(self.controllers.items(), batch.entropies, strict=True):
            weight, pull = control(entropy)
            loss = loss - (weight + pull) * entropy
            trace |= {f"entropy/{name}": entropy, f"lambda/{name}": weight}
        return loss, trace


def advantages(losses: Tensor) -> Tensor:
    """Subtract from each loss (episodes, queries) the mean of the others in its episode.

    That removes the episode's difficulty from the gradient's noise. Leaving the query's own
    loss out keeps the baseline from depending on the choice that is being scored.
    """
    return losses - (losses.sum(1, keepdim=True) - losses) / (losses.shape[1] - 1)


def _build(name: AugmenterName, recipe: MetaTrainRecipe) -> nn.Module:
    size = recipe.image_size
    match name:
        case "random-crop":
            return RandomCrop()
        case "cutmix":
            return CutMix()
        case "insta-crop":
            return InstaCrop(size, drop_border=recipe.drop_border)
        case "blind-crop":
            return BlindCrop(size, drop_border=recipe.drop_border)
        case "insta-rotation":
            return insta_rotation(size)
        case "insta-colour":
            return insta_colour(size)
        case "insta-cutmix":
            return InstaCutMix()
