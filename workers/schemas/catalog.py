"""GET /backbones and GET /base-sets."""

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


class BaseSetInfo(BaseModel):
    name: str
    origin: Literal["built_in", "shared", "own"]
    backbone: str | None = Field(description="Null for a space that takes features and refuses images.")
    space: str
    dim: int
    name_encoder: str
    name_dim: int = Field(description="The length of a class's `semantic` vector.")
    classes: int
    examples: int


class BaseSetList(BaseModel):
    base_sets: list[BaseSetInfo]
    warnings: list[str] = Field(description="Stored base sets that cannot be read.")
