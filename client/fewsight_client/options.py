"""The keyword options of each operation. Names, meanings and defaults are the HTTP API's."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from fewsight_client.inputs import Vector

Method = Literal["stda", "stda-paper", "dc", "none"]
SavedMethod = Literal["stda", "none"]
Head = Literal["kernel", "logistic", "svm", "knn", "prototype", "linear"]


class SpaceOptions(TypedDict, total=False):
    backbone: str | None
    base_set: str | None


class AugmentOptions(SpaceOptions, total=False):
    method: Method
    classifier: Head
    transductive: bool
    transduction: Literal["mixture", "kmeans"]
    count: int
    seed: int
    paper: dict[str, float | bool | str | None]


class PredictOptions(TypedDict, total=False):
    top_k: int | None
    false_rejection_rate: float
    coverage: float | None
    nearest: int
    views: int
    view_kind: Literal["random", "learned"]


class EpisodeOptions(AugmentOptions, PredictOptions):
    pass


class ClassifierOptions(SpaceOptions, total=False):
    method: SavedMethod


class ClassifierChange(ClassifierOptions, total=False):
    name: str
    drop_examples_without_images: bool


class ClassChange(TypedDict, total=False):
    name: str
    description: str | None
    semantic: Vector | None


class ExampleChange(TypedDict, total=False):
    name: str | None
    label: str


def check_names(options: Mapping[str, object], known: type) -> None:
    """Refuse a misspelt option now, rather than after the images have been uploaded."""
    if unknown := [name for name in options if name not in known.__annotations__]:
        raise TypeError(f"There is no option {unknown[0]!r}. Use {', '.join(known.__annotations__)}.")
