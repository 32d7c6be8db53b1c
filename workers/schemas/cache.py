"""POST /cache."""

from typing import Literal

from pydantic import BaseModel, Field

from workers.schemas.items import ItemError, Items, Name, RequestModel


class CacheRequest(RequestModel):
    """The options are those of the request that will name the images."""

    images: Items = Field(min_length=1)
    backbone: Name | None = None
    base_set: Name | None = None
    views: int = Field(1, ge=1, le=16)
    view_kind: Literal["random", "learned"] = "random"


class CacheResponse(BaseModel):
    errors: list[ItemError | None] = Field(description="For each image: null if its features are now held.")
