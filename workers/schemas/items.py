"""Examples, queries and classes: the parts that requests have in common."""

import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, Self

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

from models.errors import FewsightError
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
        """With an `Upload` as the validation context, the image moves there and leaves its digest."""
        if (self.image, self.features, self.sha256).count(None) != 2:
            raise PydanticCustomError("item_source", "Give exactly one of `image`, `features` and `sha256`")
        if self.image is not None and info.context is not None:
            self.sha256, self.image = info.context.add_base64(self.image), None
        return self


Items = Annotated[list[Item], Field(max_length=MAX_ITEMS, fail_fast=True)]


class ClassSpec(RequestModel):
    name: Name = Field(description="A word or phrase in any language, or a code.")
    description: str | None = Field(None, max_length=2000, description="What the class looks like.")
    semantic: Direction | None = Field(None, description="For a base set built on your own class vectors.")
    examples: Items = Field([], description="With none, the class is recognised by its name alone.")


def _distinct(classes: list[ClassSpec]) -> list[ClassSpec]:
    first: dict[str, int] = {}
    for index, spec in enumerate(classes):
        earlier = first.setdefault(unicodedata.normalize("NFC", spec.name.strip()), index)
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


class ItemError(BaseModel):
    code: str
    detail: str

    @classmethod
    def of(cls, error: FewsightError) -> Self:
        return cls(code=error.code, detail=error.detail)


def located(path: str, items: Sequence[Item], suffix: str = "") -> list[tuple[str, Item]]:
    """Each item, with the words that name it in an error."""
    return [
        (f"{path}[{index}]" + (f" {item.id[-100:]!r}" if item.id else "") + suffix, item)
        for index, item in enumerate(items)
    ]


def located_examples(classes: Sequence[ClassSpec]) -> list[tuple[str, Item]]:
    return [
        pair
        for index, spec in enumerate(classes)
        for pair in located(f"classes[{index}].examples", spec.examples, f" of class {spec.name!r}")
    ]
