"""POST /episodes and POST /augment."""

from typing import Self

from pydantic import BaseModel, Field, ValidationInfo, model_validator

from models.choices import Method
from models.options import Options
from workers.limits import MAX_ANSWER_VALUES, MAX_CLASSES, check_limit
from workers.schemas.items import Classes, ItemError, Items, Matrix, Name, ViewOptions

MAX_NEAREST = 20


class MethodOptions(Options):
    base_set: Name | None = Field(None, description="By default the one that comes with the backbone.")


class AugmentRequest(MethodOptions):
    classes: Classes
    queries: Items = Field([], description="Used only when `transductive`.")
    backbone: Name | None = Field(None, description="By default the base set's, else the server's default.")


class PredictRequest(ViewOptions):
    """The queries, and what to say about each."""

    queries: Items = Field(min_length=1, description="The images to label.")
    top_k: int | None = Field(None, ge=1, le=MAX_CLASSES, description="List only this many probabilities.")
    false_rejection_rate: float = Field(
        0.05, ge=0, lt=1, description="The share of images of known classes that may be called `unknown`."
    )
    coverage: float | None = Field(
        None, gt=0, le=0.999, description="Ask for prediction sets that hold the true class this often."
    )
    nearest: int = Field(0, ge=0, le=MAX_NEAREST, description="List this many of the most similar examples.")

    def check_answer_size(self, n_way: int) -> None:
        check_limit(len(self.queries) * n_way, MAX_ANSWER_VALUES, "probabilities (queries times classes)")


class EpisodeRequest(PredictRequest, AugmentRequest):
    @model_validator(mode="after")
    def _answer_within_limit(self, info: ValidationInfo) -> Self:
        if info.context is not None:  # it came over HTTP
            self.check_answer_size(len(self.classes))
        return self


class Neighbour(BaseModel):
    id: str = Field(description="The example's `id` or file name, else its position in its class.")
    label: str = Field(description="The example's class.")
    similarity: float = Field(description="The cosine between its features and the query's.")


class Prediction(BaseModel):
    id: str = Field(description="The query's `id` or file name, else its position.")
    label: str | None = Field(description="The best class. Null only when the query is unreadable.")
    confidence: float | None
    probabilities: dict[str, float]
    unknown: bool | None = Field(description="Whether `familiarity` is below `false_rejection_rate`.")
    familiarity: float | None = Field(
        description="The estimated share of the known classes' images that look less familiar than this one."
    )
    prediction_set: list[str] | None = Field(
        description="With `coverage`: the plausible classes, best first."
    )
    nearest: list[Neighbour] | None = Field(description="With `nearest`: the most similar examples.")
    error: ItemError | None


class Coverage(BaseModel):
    requested: float
    guaranteed: bool = Field(description="False when the examples are too few; `warnings` then says why.")


class ClassSummary(BaseModel):
    name: str
    examples: int
    name_used: bool = Field(description="Whether the class's name counted.")


class MethodResponse(BaseModel):
    backbone: str | None = Field(description="Null for a base set that was built from features alone.")
    method: Method
    warnings: list[str]
    timings_ms: dict[str, float]


class EpisodeResponse(MethodResponse):
    predictions: list[Prediction]
    classes: list[ClassSummary]
    calibrated: bool = Field(
        description="False under transduction, whose probabilities only rank the classes."
    )
    coverage: Coverage | None = Field(description="Null unless prediction sets were asked for.")


class AugmentedClass(ClassSummary):
    base_class: str | None = Field(description="The base class whose variation was borrowed.")
    features: Matrix = Field(description="Synthetic unit features, `count` rows.")
    support_features: Matrix


class AugmentResponse(MethodResponse):
    classes: list[AugmentedClass]
    query_features: Matrix
    space: str
