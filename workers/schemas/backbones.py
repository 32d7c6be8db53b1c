"""GET /backbones."""

from typing import Literal

from pydantic import BaseModel, Field


class BackboneInfo(BaseModel):
    """A timm model is listed by name alone, as its details come with its download."""

    name: str
    default: bool
    origin: Literal["built_in", "timm", "trained"]
    dim: int | None = Field(None, description="The length of its features.")
    space: str | None = Field(None, description="Features are comparable only when their spaces are equal.")
    image_size: int | None = None
    sources: list[str] = []
    licence: str | None = None


class BackboneList(BaseModel):
    backbones: list[BackboneInfo]
