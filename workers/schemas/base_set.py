"""The `base_set` job."""

from typing import Annotated, Literal

from pydantic import Field

from workers.schemas.catalog import BaseSetInfo
from workers.schemas.items import Name, RequestModel

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

DataPath = Annotated[str, Field(min_length=1, max_length=4096)]
Split = Annotated[str, Field(pattern=r"^(cifar_fs|mini_imagenet|tiered_imagenet|cub):(train|val|test)$")]


class DataRequest(RequestModel):
    """What the jobs that read labelled data have in common."""

    data: DataPath = Field(
        description="A folder of class folders, or an .npz of `features` and `labels`, in FEWSIGHT_DATASETS."
    )
    backbone: Name | None = Field(None, description="For an .npz: the backbone that made its features.")
    split: Split | None = Field(None, description="Keep only a benchmark's classes, such as `cifar_fs:test`.")


class BaseSetRequest(DataRequest):
    kind: Literal["base_set"] = "base_set"
    name: str = Field(pattern=NAME_PATTERN, description="It replaces your earlier base set of that name.")
    names: DataPath = Field("siglip2", description="`siglip2`, `glove`, or a file of your own class vectors.")


class BaseSetResponse(BaseSetInfo):
    warnings: list[str]
