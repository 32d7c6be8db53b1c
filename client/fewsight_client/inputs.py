"""The many ways to give images and classes, brought to lists of `Item`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewsight_client.errors import InvalidInput
from fewsight_client.folders import as_text, classes_in, images_in
from fewsight_client.items import Item, Json
from fewsight_client.pixels import CHANNELS, check_pixels, is_pil_image

if TYPE_CHECKING:
    import PIL.Image

FilePath: TypeAlias = str | os.PathLike[str]
Vector: TypeAlias = Sequence[float] | NDArray[Any]
Single: TypeAlias = "FilePath | bytes | IO[bytes] | PIL.Image.Image | NDArray[Any]"
Image: TypeAlias = "Single | Sequence[float]"
Images: TypeAlias = "Single | Iterable[Image] | Mapping[str, Image]"


@dataclass(frozen=True)
class Class:
    """A class that has more than examples.

    Attributes:
        description: What it looks like, where its name does not say.
        semantic: Its vector, for a base set built on your own class vectors.
    """

    examples: Images = ()
    _: KW_ONLY
    description: str | None = None
    semantic: Vector | None = None


Classes: TypeAlias = "FilePath | Mapping[str, Images | Class] | Iterable[str]"


@dataclass(frozen=True)
class ClassItems:
    fields: Json  # all of the API's class but `examples`
    examples: list[Item]

    def wire(self, wired: Mapping[Item, Json]) -> Json:
        """The class in a request, with those of its examples that are in `wired`."""
        return self.fields | {"examples": [wired[item] for item in self.examples if item in wired]}


def as_classes(classes: Classes) -> list[ClassItems]:
    """From a folder of class folders, a mapping from names to examples, or names alone."""
    pairs: Iterable[tuple[str, Images | Class]]
    if isinstance(classes, str | os.PathLike):
        pairs = classes_in(_existing(classes, "classes")).items()
    elif isinstance(classes, Mapping):
        pairs = classes.items()
    else:
        pairs = ((name, ()) for name in classes)
    found = []
    for name, value in pairs:
        if not isinstance(name, str):
            raise InvalidInput(f"A class's name must be text, not {type(name).__name__}. Name what it shows.")
        spec = value if isinstance(value, Class) else Class(value)
        fields = {"name": name, "description": spec.description, "semantic": spec.semantic}
        found.append(ClassItems(fields, as_items(spec.examples, f"classes[{name!r}]")))
    if not found:
        raise InvalidInput("`classes` is empty. Give at least one class.")
    return found


def as_items(images: Images, argument: str) -> list[Item]:
    """In order, with folders opened. `argument` names them in errors. No file is read yet."""
    items: list[Item] = []
    for name, image in _entries(images, argument):
        if isinstance(image, str | os.PathLike):
            path = _existing(image, argument)
            inside = path.is_dir()
            for file in images_in(path) if inside else [path]:
                items.append(
                    Item(argument, len(items), as_text(file) if inside or name is None else name, file)
                )
        else:
            items.append(_in_memory(Item(argument, len(items), name, b""), image))
    return items


def some_items(images: Images, argument: str) -> list[Item]:
    """As `as_items`, where having none is a mistake."""
    if not (items := as_items(images, argument)):
        raise InvalidInput(f"`{argument}` holds no images. Give at least one, or a folder that has some.")
    return items


def _entries(images: Any, argument: str) -> Iterator[tuple[str | None, Any]]:
    if isinstance(images, Mapping):
        return ((str(name), image) for name, image in images.items())
    if hasattr(images, "__array__") and not is_pil_image(images):
        images = np.asarray(images)
        if images.dtype.kind in "OUS":
            images = images.ravel().tolist()
        elif _is_single(images, argument):
            images = [images]
    elif (
        isinstance(images, str | bytes | bytearray | memoryview)
        or hasattr(images, "read")
        or not isinstance(images, Iterable)
        or (isinstance(images, Sequence) and images and isinstance(images[0], int | float))
    ):
        images = [images]
    return ((None, image) for image in images)


def _is_single(array: NDArray[Any], argument: str) -> bool:
    """Whether an array is one image or vector, rather than a stack of them."""
    if array.ndim == 3 and array.shape[2] not in CHANNELS and len(array) in (3, 4):
        raise InvalidInput(
            f"{argument}: an array of shape {array.shape} may be one image with channels first, or grey "
            "images. Pass `np.moveaxis(array, 0, -1)` for the first, or `list(array)` for the second."
        )
    if array.ndim == 2:
        return array.dtype.kind != "f"  # floats are rows of features
    return array.shape[2] in CHANNELS if array.ndim == 3 else array.ndim < 2 and array.size > 0


def _existing(path: FilePath, argument: str) -> Path:
    found = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a file named like ~x.jpg)
    if not (os.fspath(path) and os.path.lexists(found)):
        raise InvalidInput(
            f"{argument}: {as_text(os.fspath(path))[:300]!r} does not exist. Text is read as the path of "
            "a file or a folder; pass an image from elsewhere as bytes."
        )
    return found


def _in_memory(item: Item, image: Any) -> Item:
    if hasattr(image, "read"):
        image = image.read()
    if isinstance(image, bytes | bytearray | memoryview):
        item.source = bytes(image)
    elif is_pil_image(image):
        item.source = image
    elif (array := _numbers(image)) is None:
        raise InvalidInput(
            f"{item.where}: a {type(image).__name__} is not an image. Give a path, bytes, a file opened "
            "in binary mode, a PIL image, an array of pixels or a feature vector."
        )
    elif array.ndim == 1:
        item.features = array
    else:
        check_pixels(array, item.where)
        item.source = array
    return item


def _numbers(value: object) -> NDArray[Any] | None:
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return None
    return array if array.ndim and array.dtype.kind in "biuf" else None
