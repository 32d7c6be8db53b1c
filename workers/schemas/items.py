"""Examples, queries, classes and errors about them: the parts that requests have in common."""

import operator
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from models.choices import ViewKind
from models.errors import FewsightError, Location
from workers.limits import MAX_CLASSES, MAX_ITEMS


class RequestModel(BaseModel):
    """A misspelt field is an error, never a silently ignored option."""

    model_config = ConfigDict(extra="forbid")


def _not_blank(name: str) -> str:
    if not name.strip():
        raise PydanticCustomError("empty_name", "The name is empty")
    return name


def _not_zero(vector: list[float]) -> list[float]:
    if not any(vector):
        raise PydanticCustomError("zero_vector", "The vector is empty or all zeros, so it has no direction")
    return vector


Name = Annotated[str, Field(max_length=200), AfterValidator(_not_blank)]
Direction = Annotated[list[FiniteFloat], Field(fail_fast=True), AfterValidator(_not_zero)]
# In answers, rows stay a float32 array until they are written as JSON.
Matrix = Annotated[
    Any,
    PlainValidator(lambda rows: np.ascontiguousarray(rows, dtype=np.float32)),
    WithJsonSchema({"type": "array", "items": {"type": "array", "items": {"type": "number"}}}),
]


class Item(RequestModel):
    """An example or a query. It has exactly one of `image`, `features` and `sha256`."""

    id: Annotated[str, Field(max_length=4096, coerce_numbers_to_str=True)] | None = Field(
        None, description="Your name for it, used in answers and errors."
    )
    image: str | None = Field(None, description="An image file, as base64 or a data URL.")
    features: Direction | None = Field(None, description="A vector in the backbone's space, as from /embed.")
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)] | None = Field(
        None, description="The digest of an image file that this API key sent before."
    )

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        """Over HTTP the context is an `Upload`, which counts the item, and takes its image for a digest."""
        if (self.image, self.features, self.sha256).count(None) != 2:
            raise PydanticCustomError("item_source", "Give exactly one of `image`, `features` and `sha256`")
        if info.context is not None:
            info.context.count_item()
        if info.context is not None and self.image is not None:
            self.sha256, self.image = info.context.add_base64(self.image), None
        return self


Items = Annotated[list[Item], Field(fail_fast=True, json_schema_extra={"maxItems": MAX_ITEMS})]


class ClassSpec(RequestModel):
    name: Name = Field(description="A word or phrase in any language, or a code.")
    description: str | None = Field(None, max_length=2000, description="What the class looks like.")
    semantic: Direction | None = Field(None, description="For a base set built on your own class vectors.")
    examples: Items = Field([], description="With none, the class is recognised by its name alone.")


def name_key(name: str) -> str:
    """Names with the same key look alike, and count as one."""
    return unicodedata.normalize("NFC", name.strip())


def _distinct(classes: list[ClassSpec]) -> list[ClassSpec]:
    first: dict[str, int] = {}
    for index, spec in enumerate(classes):
        earlier = first.setdefault(name_key(spec.name), index)
        if earlier != index:
            raise PydanticCustomError(
                "duplicate_name",
                "Classes {earlier} and {index} are both named {name}. Merge them or rename one",
                {"earlier": earlier, "index": index, "name": repr(spec.name)},
            )
    return classes


Classes = Annotated[
    list[ClassSpec], Field(min_length=1, max_length=MAX_CLASSES, fail_fast=True), AfterValidator(_distinct)
]


class ViewOptions(RequestModel):
    views: int = Field(1, ge=1, le=16, description="Average each query over this many crops.")
    view_kind: ViewKind = Field("random", description="`learned` needs InstaCrop training.")


ONE_VIEW = ViewOptions()


class ErrorFields(BaseModel):
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="Names the input and the cure.")
    location: Location = Field(
        (), exclude_if=operator.not_, description='The item at fault, if any, such as `["queries", 3]`.'
    )
    reason: str | None = Field(
        None, exclude_if=operator.not_, description="With `location`: `detail` without the item's name."
    )

    @classmethod
    def of(cls, error: FewsightError, **more: object) -> Self:
        return cls.model_validate({name: getattr(error, name) for name in ErrorFields.model_fields} | more)


class ItemError(ErrorFields):
    """Why one image could not be used."""


class LocatedItem(NamedTuple):
    item: Item
    location: Location
    class_name: str | None = None

    def at_fault(self, error: FewsightError) -> FewsightError:
        """The error, as one about this item."""
        subject = format_location(self.location) + (f" {self.item.id[-100:]!r}" if self.item.id else "")
        of_class = f" of class {self.class_name!r}" if self.class_name else ""
        return error.about(subject + of_class, self.location)


def located(field: str, items: Sequence[Item]) -> list[LocatedItem]:
    return [LocatedItem(item, (field, index)) for index, item in enumerate(items)]


def located_examples(classes: Sequence[ClassSpec]) -> list[LocatedItem]:
    return [
        LocatedItem(item, ("classes", label, "examples", index), spec.name)
        for label, spec in enumerate(classes)
        for index, item in enumerate(spec.examples)
    ]


def format_location(location: Location) -> str:
    """Such as `classes[0].examples[1]`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in location)
    return "".join(steps).removeprefix(".")
