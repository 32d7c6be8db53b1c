"""What the training benchmarks share: their options, the data, and runs that resume."""

import argparse
import hashlib
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import torch

from models.backbones.devices import Compute, choose_compute
from models.training.data.images import ImageSet, decode_classes, load_images
from models.training.data.listing import Listing, list_images, parse_split
from models.training.loop import Trainer
from models.training.recipes.reading import read_recipe
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe
from workers.settings import load_settings

R = TypeVar("R", PretrainRecipe, MetaTrainRecipe)
EPISODES = 2000
WARM_UP_STEPS, TIMED_STEPS = 10, 50

# Few images, so that a small network overfits within a minute and augmentation has something to mend.
# Wide episodes teach it more for each image.
REDUCED_IMAGES = 50
REDUCED = ["epochs=6", "steps_per_epoch=250", "ways=32", "queries=3", "episodes_per_step=1"]


def parser(description: str | None, recipe: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("data", type=Path, help="train, val and test folders of class folders")
    options.add_argument("--split", help="for one folder of all classes: a standard split or a JSON file")
    options.add_argument("--recipe", default=recipe)
    options.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    return options


def meta_recipe(given: argparse.Namespace, **changes: object) -> MetaTrainRecipe:
    source, base = ("conv4", REDUCED) if given.reduced else (given.recipe, [])
    recipe = read_recipe(MetaTrainRecipe, source, [*base, *given.set])
    return MetaTrainRecipe.model_validate(recipe.model_dump() | changes)


@dataclass(frozen=True)
class Bench:
    """Decoded data on the configured device. Checkpoints stay in FEWSIGHT_HOME/benchmarks."""

    listing: Listing
    train: ImageSet
    val: ImageSet
    test: ImageSet
    compute: Compute
    folder: Path

    @classmethod
    def open(cls, given: argparse.Namespace, recipe: R, *, reduced: bool = False) -> "Bench":
        settings = load_settings()
        listing = list_images(given.data, parse_split(given.split))
        if reduced:
            train, test = (
                {name: paths[:most] for name, paths in part.items()}
                for part, most in ((listing.train, REDUCED_IMAGES), (listing.test, recipe.validation_images))
            )
            listing = replace(listing, train=train, test=test)
        folder = settings.home / "benchmarks" / listing.fingerprint()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        return cls(
            listing,
            *load_images(listing, recipe, folder, lambda done, total: None),
            decode_classes(listing.test, recipe.image_size, folder, lambda count: None),
            choose_compute(settings.device, settings.precision),
            folder,
        )

    def trained(self, recipe: R) -> Trainer:
        """Train, or go on from where the same run stopped."""
        trainer = Trainer(recipe, self.train, self.val, self.compute)
        name = hashlib.sha256(recipe.model_dump_json().encode()).hexdigest()[:16]

        def report(step: int, steps: int, history: object) -> None:
            if sys.stderr.isatty():
                print(f"step {step} of {steps}", end="\r", file=sys.stderr)

        trainer.run(self.folder / f"{name}.safetensors", report)
        return trainer

    def speed(self, recipe: R) -> tuple[float, float]:
        """Images a second and seconds an epoch, with compiling and validation left out."""
        trainer, clock = Trainer(recipe, self.train, self.val, self.compute), []
        with trainer.tuned_device():
            for steps in (WARM_UP_STEPS, TIMED_STEPS):
                for batch in trainer.train_feed.batches(map(trainer.objective.rows, range(steps))):
                    trainer.step(*batch)
                if trainer.device.type == "cuda":
                    torch.cuda.synchronize()
                clock.append(time.perf_counter())
        step_s = (clock[1] - clock[0]) / TIMED_STEPS
        return len(trainer.objective.rows(0)) / step_s, step_s * trainer.objective.steps_per_epoch


def lasting(recipe: R, minutes: float, epoch_s: float) -> R:
    return recipe.model_copy(update={"epochs": max(1, int(60 * minutes / epoch_s))})


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(format, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
