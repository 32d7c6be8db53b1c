"""What episodes and the lists of models return. Fields have the HTTP API's names and meanings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from fewsight_client.errors import ItemError
from fewsight_client.options import Method

Features = NDArray[np.float32]


@dataclass(frozen=True)
class Neighbour:
    id: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Prediction:
    """The answer for one query. An unreadable query has an `error` and no `label`.

    Attributes:
        id: The query's path, or its key in a dictionary, or else its position.
        label: The best class, also when `unknown` is true.
        probabilities: By class, best first.
        unknown: Whether it seems to belong to none of the classes.
    """

    id: str
    label: str | None
    confidence: float | None
    probabilities: dict[str, float]
    unknown: bool | None
    familiarity: float | None
    prediction_set: list[str] | None
    nearest: list[Neighbour] | None
    error: ItemError | None


@dataclass(frozen=True)
class ClassSummary:
    name: str
    examples: int
    name_used: bool


@dataclass(frozen=True)
class Coverage:
    requested: float
    guaranteed: bool


@dataclass(frozen=True)
class Answers:
    """A prediction for each query, in order. Loop over it, or index it."""

    predictions: list[Prediction]
    classes: list[ClassSummary]
    backbone: str | None
    method: Method
    calibrated: bool
    coverage: Coverage | None
    warnings: list[str]

    @property
    def labels(self) -> list[str | None]:
        return [prediction.label for prediction in self]

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self.predictions)

    def __len__(self) -> int:
        return len(self.predictions)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        return self.predictions[index]


@dataclass(frozen=True, eq=False)
class Augmented:
    """Synthetic features and real ones, all unit rows in one space.

    Attributes:
        features: (classes x count, d), class by class.
        labels: The class name of each row of `features`.
        base_classes: For each of `classes`, the base class whose variation was borrowed, or "".
        name_used: For each of `classes`, whether its name counted.
    """

    features: Features = field(repr=False)
    labels: NDArray[np.str_] = field(repr=False)
    support_features: Features = field(repr=False)
    support_labels: NDArray[np.str_] = field(repr=False)
    query_features: Features = field(repr=False)
    classes: list[str]
    base_classes: list[str]
    name_used: list[bool]
    warnings: list[str]
    space: str


@dataclass(frozen=True)
class BackboneInfo:
    name: str
    default: bool
    origin: Literal["built_in", "timm", "trained"]
    dim: int | None
    space: str | None
    image_size: int | None
    sources: list[str]
    licence: str | None


@dataclass(frozen=True)
class BaseSetInfo:
    name: str
    origin: Literal["built_in", "shared", "own"]
    backbone: str | None
    space: str
    dim: int
    name_encoder: str
    name_dim: int
    classes: int
    examples: int
