"""What the tasks of a saved classifier share: its space, and turning a request's items into stored values."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel

from models.errors import Conflict, FewsightError, InvalidInput
from workers.catalog.spaces import Space, resolve_space
from workers.classifiers.schemas import SavedMethod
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
from workers.schemas.items import LocatedItem
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.uploads import digest_of

_CURE = "Setting its `backbone` (PATCH, or `fewsight classifier change`) embeds its images again."


@dataclass(frozen=True)
class PreparedExamples:
    """A request's examples, all of them readable. `contents` reads their images back one at a time."""

    examples: list[Example]
    contents: Iterator[Content]
    warnings: list[str]


def reader_for(context: Context) -> Reader:
    return Reader(context.engine.settings, context.owner)


def request_key(context: Context, request: BaseModel) -> str:
    """Identifies a job across attempts, as its worker may die just after it has saved."""
    return context.job_id and context.job_id + digest_of(request.model_dump_json().encode())


def config_of(space: Space, base_set: str | None, method: SavedMethod) -> ClassifierConfig:
    """Always names the backbone, so that a new default on the server changes nothing."""
    return ClassifierConfig(
        backbone=space.backbone_name, base_set=base_set, space=space.name, dim=space.dim, method=method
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
    return context.class_names(space, [entry.spec() for entry in classes], method).warnings


@contextmanager
def prepare_examples(
    context: Context, space: Space, items: Sequence[LocatedItem], class_ids: Sequence[str], ids: Iterator[str]
) -> Iterator[PreparedExamples]:
    """Embed located items and reduce their images, which wait in a temporary file until they are saved."""
    check_text(*(each.item.id for each in items))
    features = item_features(context, "examples", items, space).features
    with tempfile.TemporaryFile() as spool:
        sizes = []
        with context.stage("images") as progress:
            for done, each in enumerate(items, 1):
                sizes.append(spool.write(_kept_image(context, space, each)))
                progress(done, len(items))
        spool.seek(0)
        examples = [
            Example(next(ids), class_id, each.item.id, each.item.sha256, size > 0)
            for class_id, each, size in zip(class_ids, items, sizes, strict=True)
        ]
        contents = (
            Content(example, row, spool.read(size) or None)
            for example, row, size in zip(examples, features, sizes, strict=True)
        )
        warning = (
            f"No image is kept for the examples that came as `features` or `sha256` ({sizes.count(0):,}). "
            "They count in full, but cannot be shown, or embedded again for another backbone."
        )
        yield PreparedExamples(examples, contents, [warning] if 0 in sizes and space.backbone else [])


def _kept_image(context: Context, space: Space, located: LocatedItem) -> bytes:
    """Empty where the request did not bring the image."""
    if located.item.sha256 is None or space.backbone is None:
        return b""
    try:
        return reduce(context.read_image(located.item.sha256), space.backbone.size)
    except FewsightError as error:
        if error.code == "unknown_sha256":
            return b""
        raise located.at_fault(error) from None
