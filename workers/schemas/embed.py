"""POST /embed."""

from pydantic import BaseModel, Field

from workers.schemas.items import Items, Matrix, Name, RequestModel


class EmbedRequest(RequestModel):
    images: Items = Field(min_length=1)
    backbone: Name | None = None


class EmbedResponse(BaseModel):
    features: Matrix = Field(description="A unit vector for each image, in order.")
    sha256: list[str | None] = Field(description="Each image's digest, by which later requests can name it.")
    space: str
    backbone: str
    timings_ms: dict[str, float]
