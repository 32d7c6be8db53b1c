"""Decode class folders once, into a file that is mapped rather than held in memory."""

import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.data.folders import read_image
from models.data.images import Pixels, decode
from models.errors import FewsightError, InvalidInput
from models.training.data.listing import Classes, Listing
from models.training.recipes.schema import MetaTrainRecipe, Recipe
from models.vectors import Integers, class_rows, spaced_rows

DECODE_BATCH = 512
DECODE_THREADS = 8


@dataclass(frozen=True)
class ImageSet:
    """Decoded images (n, s, s, 3), sorted by class, and the files left out with the reason for each."""

    pixels: Pixels
    labels: Integers
    class_names: tuple[str, ...]
    skipped: tuple[tuple[Path, str], ...] = ()

    def sizes(self) -> dict[str, int]:
        """The number of images of each class."""
        counts = np.bincount(self.labels, minlength=len(self.class_names))
        return dict(zip(self.class_names, counts.tolist(), strict=True))

    def spread(self, most: int) -> Integers:
        """The rows of at most `most` images of each class."""
        by_class = class_rows(self.labels, len(self.class_names))
        return np.concatenate([rows[spaced_rows(len(rows), most)] for rows in by_class])


def load_images(
    listing: Listing, recipe: Recipe, scratch: Path, on_progress: Callable[[int, int], None]
) -> tuple[ImageSet, ImageSet]:
    """Decode the training and validation images. `on_progress` gets the files done and in all."""
    most = recipe.validation_images
    thinned = {name: [paths[i] for i in spaced_rows(len(paths), most)] for name, paths in listing.val.items()}
    parts = listing.train, thinned
    total, done = sum(len(paths) for part in parts for paths in part.values()), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        on_progress(done, total)

    train, val = (decode_classes(part, recipe.image_size, scratch, advance) for part in parts)
    _check_sizes(recipe, train.sizes(), val.sizes())
    return train, val


def check_listing(listing: Listing, recipe: Recipe) -> None:
    """Refuse data that is too small for the recipe, without opening an image."""
    train, val = ({name: len(paths) for name, paths in part.items()} for part in (listing.train, listing.val))
    _check_sizes(recipe, train, val)


def decode_classes(classes: Classes, size: int, scratch: Path, advance: Callable[[int], None]) -> ImageSet:
    """Decode every readable image into a temporary file in `scratch`, deleted with the set."""
    files = [(label, path) for label, paths in enumerate(classes.values()) for path in paths]
    labels, skipped = [], []

    def attempt(file: tuple[int, Path]) -> Pixels | str:
        try:
            return decode(read_image(file[1]), size)
        except FewsightError as error:
            return error.detail

    # Written and then mapped: on a full disk a write raises, where a store to a map kills the process.
    with tempfile.TemporaryFile(dir=scratch) as store, ThreadPoolExecutor(DECODE_THREADS) as decoders:
        for start in range(0, len(files), DECODE_BATCH):
            batch = files[start : start + DECODE_BATCH]
            for (label, path), decoded in zip(batch, decoders.map(attempt, batch), strict=True):
                if isinstance(decoded, str):
                    skipped.append((path, decoded))
                else:
                    store.write(decoded.tobytes())
                    labels.append(label)
            advance(len(batch))
        store.flush()
        shape = (len(labels), size, size, 3)
        pixels = np.memmap(store, np.uint8, "r", shape=shape) if labels else np.empty(shape, np.uint8)
    return ImageSet(np.asarray(pixels), np.array(labels, dtype=np.int64), tuple(classes), tuple(skipped))


def _check_sizes(recipe: Recipe, train: Mapping[str, int], val: Mapping[str, int]) -> None:
    if isinstance(recipe, MetaTrainRecipe):
        if len(train) < recipe.ways:
            raise InvalidInput(
                f"The recipe's episodes have {recipe.ways} ways, but there are {len(train)} training "
                "classes. Add classes or lower `ways`.",
                code="too_few_classes",
            )
        _require(train, recipe.shots + recipe.queries, "training", "lower `shots` and `queries`")
    _require(train, 1, "training", "leave the class out")
    _require(val, recipe.validation_shots + 1, "validation", "leave the class out")


def _require(sizes: Mapping[str, int], least: int, part: str, other_cure: str) -> None:
    if small := [name for name, size in sizes.items() if size < least]:
        others = f", as do {len(small) - 1} other small classes" if len(small) > 1 else ""
        raise InvalidInput(
            f"The {part} class {small[0]!r} has {sizes[small[0]]} readable images and needs {least}{others}. "
            f"Add images or {other_cure}.",
            code="too_few_images",
        )
