"""The `evaluate` job."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from models.evaluation.choices import Experiment
from models.evaluation.episodes import USUAL_QUERIES, QueryMix
from models.evaluation.report import ExperimentReport
from workers.limits import MAX_CLASSES, MAX_ITEMS, check_limit
from workers.schemas.base_set import DataPath, DataRequest
from workers.schemas.episodes import MethodOptions
from workers.schemas.items import ViewOptions

MAX_SAMPLED_ROWS = 50_000_000
MAX_SYNTHETIC_FEATURES = 100_000

_ShotsByClass = Annotated[list[NonNegativeInt], Field(min_length=1, max_length=MAX_CLASSES)]


class EvaluateRequest(ViewOptions, MethodOptions, DataRequest):
    kind: Literal["evaluate"] = "evaluate"
    experiment: Experiment = "baselines"

    ways: int = Field(5, ge=2, le=MAX_CLASSES)
    shots: NonNegativeInt | _ShotsByClass = Field(
        1, description="A list is repeated across the classes: [1, 50] gives half of them 1 and half 50."
    )
    queries: int | None = Field(None, ge=1, description="For each class: 15, or what the smallest can spare.")
    episodes: int = Field(600, ge=1, le=100_000)
    query_mix: QueryMix = "equal"
    swap_names: bool = Field(False, description="Give every class the name of another in its episode.")

    names: DataPath | None = Field(None, description="A file with the `semantic` vector of each class.")

    @property
    def shot_pattern(self) -> tuple[int, ...]:
        return (self.shots,) if isinstance(self.shots, int) else tuple(self.shots)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        rows = self.ways * (max(self.shot_pattern) + (self.queries or USUAL_QUERIES))
        check_limit(
            rows, MAX_ITEMS, "examples and queries an episode", "Ask for fewer ways, shots or queries."
        )
        check_limit(
            rows * self.episodes, MAX_SAMPLED_ROWS, "examples and queries in all", "Ask for fewer episodes."
        )
        check_limit(self.ways * self.count, MAX_SYNTHETIC_FEATURES, "synthetic features", "Lower `count`.")
        return self


class EvaluateResponse(ExperimentReport):
    """Accuracies are percentages, each with the half width of its 95% interval."""

    request: EvaluateRequest
    backbone: str | None
    classes: int
    images: int
    warnings: list[str]
