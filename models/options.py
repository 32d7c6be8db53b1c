"""How an episode is classified. Requests hold these options, so this module imports no torch."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from models.choices import HeadName, Method, Transduction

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


LITERAL = PaperSettings(start="random", learning_rate=1e-3, steps=100)


class Options(BaseModel):
    """The method supplies name anchors and synthetic features, and `classifier` names the head."""

    method: Method = Field("stda", description="`none` ignores the names of the classes.")
    classifier: HeadName = "kernel"
    transductive: bool = Field(False, description="Let the queries inform each other's answers.")
    transduction: Transduction = Field("mixture", description="`kmeans` is the STDA paper's rectification.")
    count: int = Field(30, ge=1, le=10_000, description="Synthetic features for each class.")
    seed: int = Field(0, ge=0, lt=2**32)
    paper: PaperSettings = Field(PaperSettings(), description="For method `stda-paper`.")

    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, **changes: object) -> "Options":
        """A copy with some options replaced."""
        return Options.model_validate({name: getattr(self, name) for name in Options.model_fields} | changes)
