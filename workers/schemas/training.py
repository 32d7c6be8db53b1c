"""The `pretrain` and `meta_train` jobs."""

from typing import Annotated, Literal

from pydantic import Field

from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe
from models.training.reports.summary import Summary
from workers.schemas.base_set import DataPath
from workers.schemas.items import RequestModel

# It names a folder, so it is safe on every file system.
BackboneName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]


class TrainingRequest(RequestModel):
    name: BackboneName = Field(description="Of the new backbone: lower-case letters, digits, - and _.")
    data: DataPath = Field(
        description="Within FEWSIGHT_DATASETS: class folders, or `train` and `val` folders of them."
    )
    split: DataPath | None = Field(
        None, description="A standard split's name, or a JSON split file within FEWSIGHT_DATASETS."
    )
    start_from: BackboneName | None = Field(None, description="A trained backbone to take the weights of.")


class PretrainRequest(TrainingRequest):
    """Train a backbone to classify your base classes."""

    kind: Literal["pretrain"] = "pretrain"
    recipe: PretrainRecipe = Field(default_factory=lambda: PretrainRecipe(preset="conv4"))


class MetaTrainRequest(TrainingRequest):
    """Train a backbone on few-shot episodes of your base classes."""

    kind: Literal["meta_train"] = "meta_train"
    recipe: MetaTrainRecipe = Field(default_factory=lambda: MetaTrainRecipe(preset="conv4"))


class TrainingResponse(Summary):
    backbone: str = Field(description="The name to give in /episodes.")
    space: str
    files: list[str] = Field(description="The model card and the figures.")
