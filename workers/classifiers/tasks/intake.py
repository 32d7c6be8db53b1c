"""What the jobs that edit a classifier share: its space, and turning a request's items into stored values."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel

from models.errors import Conflict, FewsightError, InvalidInput
from workers.catalog.spaces import Space, name_vectors, resolve_space
from workers.classifiers.schemas import SavedMethod
from workers.classifiers.storage.database import open_database
from workers.classifiers.storage.images import reduce
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import (
    Class,
    Classifier,
    ClassifierConfig,
    Content,
    Example,
    check_text,
)
from workers.schemas.items import Item
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.uploads import digest_of

_CURE = "Setting its `backbone` (PATCH, or `fewsight classifier change`) embeds its images again."


@dataclass(frozen=True)
class Intake:
    """A request's examples, all of them good. `contents` reads their images back one at a time."""

    examples: list[Example]
    contents: Iterator[Content]
    warnings: list[str]


def reader_for(context: Context) -> Reader:
    return Reader(open_database(context.engine.settings), context.owner)


def request_key(context: Context, request: BaseModel) -> str:
    """The same each time that a job runs: it runs again if its worker dies, even just after it saved."""
    return context.job_id and context.job_id + digest_of(request.model_dump_json().encode())


def config_of(space: Space, base_set: str | None, method: SavedMethod) -> ClassifierConfig:
    """Names the backbone outright, so that a new default on the server changes nothing."""
    backbone = space.backbone.name if space.backbone else None
    return ClassifierConfig(
        backbone=backbone, base_set=base_set, space=space.name, dim=space.dim, method=method
    )


def space_of(context: Context, classifier: Classifier) -> Space:
    """By the names that its owner sees. Refuses a space other than the one its features are in."""
    config = classifier.config
    try:
        space = resolve_space(context.engine, str(classifier.owner), config.backbone, config.base_set)
    except InvalidInput as error:
        raise Conflict(
            f"Classifier {classifier.name!r} cannot be used as it was saved. {error.detail} {_CURE}",
            code=error.code,
        ) from None
    if (space.name, space.dim) != (config.space, config.dim):
        raise Conflict(
            f"Classifier {classifier.name!r} holds features of the space {config.space}, but this server now "
            f"makes {space.name}. {_CURE}",
            code="space_mismatch",
        )
    return space


def check_names(context: Context, space: Space, method: SavedMethod, classes: Sequence[Class]) -> list[str]:
    """Encode the names now, so that a bad `semantic` fails the edit and not every later prediction."""
    if method == "none":
        return []
    with context.stage("names") as progress:
        specs = [entry.spec() for entry in classes]
        return list(name_vectors(context.engine, context.owner, space, specs, progress).warnings)


@contextmanager
def take_in(
    context: Context,
    space: Space,
    items: Sequence[tuple[str, Item]],
    class_ids: Sequence[str],
    ids: Iterator[str],
) -> Iterator[Intake]:
    """Embed located items and reduce their images, which wait in a temporary file until they are saved."""
    check_text(*(item.id for _, item in items))
    features = item_features(context, "examples", items, space).features
    with tempfile.TemporaryFile() as spool:
        sizes = []
        with context.stage("images") as progress:
            for done, (where, item) in enumerate(items, 1):
                sizes.append(spool.write(_kept_image(context, space, where, item)))
                progress(done, len(items))
        spool.seek(0)
        examples = [
            Example(next(ids), class_id, item.id, item.sha256, size > 0)
            for class_id, (_, item), size in zip(class_ids, items, sizes, strict=True)
        ]
        contents = (
            Content(example, row, spool.read(size) or None)
            for example, row, size in zip(examples, features, sizes, strict=True)
        )
        warning = (
            f"No image is kept for the examples that came as `features` or `sha256` ({sizes.count(0):,}). "
            "They count in full, but cannot be shown, or embedded again for another backbone."
        )
        yield Intake(examples, contents, [warning] if 0 in sizes and space.backbone else [])


def _kept_image(context: Context, space: Space, where: str, item: Item) -> bytes:
    """Empty where the request did not bring the image."""
    if item.sha256 is None or space.backbone is None:
        return b""
    try:
        return reduce(context.read_image(item.sha256), space.backbone.size)
    except FewsightError as error:
        if error.code == "unknown_sha256":
            return b""
        raise error.about(where) from None
