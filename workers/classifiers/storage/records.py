"""What is stored, as plain values, and the limits on it."""

import functools
import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple, ParamSpec, TypeVar

from models.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from models.vectors import Floats
from workers.classifiers.schemas import SavedMethod
from workers.limits import MAX_CLASSES
from workers.schemas.items import ClassSpec, name_key

P = ParamSpec("P")
T = TypeVar("T")

MAX_EXAMPLES = 200_000
MAX_SCORES = 100_000_000  # examples times classes, which sets the memory of a fit
BATCH = 256  # rows with large values in one statement
FLOAT = "<f4"
_ATTEMPTS = 20


class Stale(Conflict):
    """Another edit was saved between two steps of this work. Doing it again gives the right result."""

    def __init__(self) -> None:
        super().__init__("The classifier kept changing during this request. Send it again.")


def retry_if_stale(work: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(work)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_ATTEMPTS - 1):
            with suppress(Stale):
                return work(*args, **kwargs)
        return work(*args, **kwargs)

    return retrying


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    """How a classifier reads images and names. Every one of its features is in `space`."""

    backbone: str | None
    base_set: str | None
    space: str
    dim: int
    method: SavedMethod


@dataclass(frozen=True, kw_only=True)
class Classifier:
    id: str
    owner: str | None = None  # None while it is being built or removed
    origin: str | None = None
    name: str
    revision: int = 1
    config: ClassifierConfig
    class_count: int = 0
    example_count: int = 0
    next_position: int = 0
    created_us: int
    updated_us: int


class Class(NamedTuple):
    id: str
    name: str
    description: str | None
    semantic: list[float] | None

    def spec(self) -> ClassSpec:
        return ClassSpec(name=self.name, description=self.description, semantic=self.semantic)


class Example(NamedTuple):
    id: str
    class_id: str
    name: str | None
    sha256: str | None
    has_image: bool


class Content(NamedTuple):
    """An example with its large values."""

    example: Example
    features: Floats
    image: bytes | None


@dataclass(frozen=True)
class Snapshot:
    """One revision of a classifier, with classes and examples in the order that they were added."""

    classifier: Classifier
    classes: list[Class]
    examples: list[Example]


def new_ids(seed: str = "") -> Iterator[str]:
    """Random, or the same for the same seed, so that a job that runs twice finds its own rows."""
    seed = seed or uuid.uuid4().hex
    return (hashlib.sha256(f"{seed}:{index}".encode()).hexdigest()[:32] for index in count())


def new_classes(specs: Sequence[ClassSpec], ids: Iterator[str]) -> tuple[list[Class], list[str]]:
    """The classes, and the id of the class of each of their examples."""
    classes = [Class(next(ids), spec.name, spec.description, spec.semantic) for spec in specs]
    check_text(*(text for spec in specs for text in (spec.name, spec.description)))
    return classes, [entry.id for entry, spec in zip(classes, specs, strict=True) for _ in spec.examples]


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def find_class(classes: Sequence[Class], reference: str) -> Class:
    """By its id, or else its name."""
    known = {name_key(entry.name): entry for entry in classes} | {entry.id: entry for entry in classes}
    if name_key(reference) not in known:
        raise NotFound(
            f"The classifier has no class {reference[:200]!r}. Give the id or the name of one, or add it.",
            code="unknown_class",
        )
    return known[name_key(reference)]


def check_distinct(classes: Iterable[Class]) -> None:
    seen: set[str] = set()
    for entry in classes:
        if name_key(entry.name) in seen:
            raise Conflict(
                f"The classifier already has a class {entry.name!r}. Add to it, or use another name.",
                code="duplicate_name",
            )
        seen.add(name_key(entry.name))


def check_text(*texts: str | None) -> None:
    """PostgreSQL cannot hold a NUL, and a classifier must be able to move there."""
    for text in texts:
        if text and "\0" in text:
            raise InvalidInput(f"{text[:100]!r} holds a NUL character, which cannot be saved. Remove it.")


def check_size(classes: int, examples: int) -> None:
    for amount, limit, what in (
        (classes, MAX_CLASSES, "classes"),
        (examples, MAX_EXAMPLES, "examples"),
        (classes * examples, MAX_SCORES, "examples times classes"),
    ):
        if amount > limit:
            raise LimitExceeded(
                f"The classifier would be over the limit of {limit:,} {what}. Remove some, or split it."
            )
