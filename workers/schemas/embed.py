"""POST /embed and POST /cache."""

from pydantic import BaseModel, Field

from workers.schemas.items import ItemError, Items, Matrix, Name, RequestModel, ViewOptions


class EmbedRequest(RequestModel):
    images: Items = Field(min_length=1)
    backbone: Name | None = None


class EmbedResponse(BaseModel):
    features: Matrix = Field(description="A unit vector for each image, in order.")
    sha256: list[str | None] = Field(description="Each image's digest, by which later requests can name it.")
    space: str
    backbone: str
    timings_ms: dict[str, float]


class CacheRequest(ViewOptions, EmbedRequest):
    """The options are those of the request that will name the images."""

    base_set: Name | None = None


class CacheResponse(BaseModel):
    errors: list[ItemError | None] = Field(description="For each image: null if its features are now held.")
