"""What the operations on saved classifiers return. Fields have the HTTP API's names and meanings."""

from dataclasses import dataclass
from datetime import datetime

from fewsight_client.options import SavedMethod


@dataclass(frozen=True)
class SavedClass:
    id: str
    name: str
    description: str | None
    examples: int


@dataclass(frozen=True)
class SavedExample:
    id: str
    name: str | None
    class_id: str
    label: str
    sha256: str | None
    has_image: bool


@dataclass(frozen=True)
class ClassifierSummary:
    id: str
    name: str
    revision: int
    backbone: str | None
    base_set: str | None
    space: str
    method: SavedMethod
    class_count: int
    example_count: int
    read_only: bool
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class SavedClassifier(ClassifierSummary):
    classes: list[SavedClass]


@dataclass(frozen=True)
class EditedClassifier(SavedClassifier):
    """The classifier after a call, with the examples that the call `added`, in order."""

    added: list[SavedExample]
    warnings: list[str]


@dataclass(frozen=True)
class ConfusionCell:
    label: str
    predicted: str
    count: int


@dataclass(frozen=True)
class Mislabelled:
    example: SavedExample
    suggested: str
    probability: float


@dataclass(frozen=True)
class DuplicatePair:
    example: SavedExample
    original: SavedExample
    similarity: float


@dataclass(frozen=True)
class ClassNeed:
    label: str
    examples: int
    recall: float | None
    confused_with: str | None
    priority: float


@dataclass(frozen=True)
class ClassifierReport:
    """Accuracies are leave-one-out, from 0 to 1."""

    revision: int
    evaluated: int
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    confusion: list[ConfusionCell]
    mislabelled: list[Mislabelled]
    duplicates: list[DuplicatePair]
    needs: list[ClassNeed]
    warnings: list[str]
