"""The options of method `stda-paper`, apart from it so that a request can be checked without torch."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Weight = Annotated[float, Field(ge=0, le=1000)]


class PaperSettings(BaseModel):
    """The terms of Eq. 9, where a weight of zero drops one, and the schedule."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    compactness: Weight = 1.0
    encoder: Weight = Field(1.0, description="λ1")
    transformation: Weight = Field(1.0, description="λ2")
    decoder: Weight = Field(1.0, description="λ3")
    encoder_reconstruction: bool = True
    decoder_reconstruction: bool = True
    non_linear: bool = Field(False, description="Add a two-layer branch to each of the three maps.")
    start: Literal["base-set", "random"] = "base-set"
    learning_rate: float | None = Field(
        None, gt=0, le=1, description="Null sets it from the shots and the size of the decoder."
    )
    # The rate falls fivefold every ten steps, so later steps change next to nothing.
    steps: int = Field(30, ge=1, le=300)


DEFAULT = PaperSettings()
LITERAL = PaperSettings(start="random", learning_rate=1e-3, steps=100)
