"""GET /classifiers/{id}/report."""

from pydantic import BaseModel, Field

from workers.schemas.classifiers import SavedExample


class ConfusionCell(BaseModel):
    label: str
    predicted: str
    count: int


class Mislabelled(BaseModel):
    example: SavedExample
    suggested: str = Field(description="The class that it probably belongs to.")
    probability: float


class DuplicatePair(BaseModel):
    example: SavedExample
    original: SavedExample = Field(description="An earlier example that it equals, or nearly.")
    similarity: float


class ClassNeed(BaseModel):
    label: str
    examples: int
    recall: float | None = Field(description="Leave-one-out. Null with fewer than two examples.")
    confused_with: str | None
    priority: float = Field(description="Higher where more examples would help more.")


class ClassifierReport(BaseModel):
    revision: int = Field(description="The revision of the classifier that was examined.")
    evaluated: int = Field(description="The examples whose class has another, so that they can be left out.")
    accuracy: float | None = Field(description="Leave-one-out, from 0 to 1. Null when `evaluated` is 0.")
    accuracy_interval: tuple[float, float] | None = Field(description="Its 95% interval.")
    confusion: list[ConfusionCell] = Field(description="The cells of the confusion matrix that are not 0.")
    mislabelled: list[Mislabelled]
    duplicates: list[DuplicatePair]
    needs: list[ClassNeed] = Field(description="The classes, those that most need more examples first.")
    warnings: list[str]
