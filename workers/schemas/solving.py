"""The choices that /episodes, /augment and the `evaluate` job have in common."""

from pydantic import Field

from models.choices import HeadName, Method, Transduction
from models.episode import Options
from models.options import DEFAULT, PaperSettings
from workers.schemas.items import Name, RequestModel


class Solving(RequestModel):
    base_set: Name | None = Field(None, description="By default the one that comes with the backbone.")
    method: Method = Field("stda", description="`none` ignores the names of the classes.")
    classifier: HeadName = "kernel"
    transductive: bool = Field(False, description="Let the queries inform each other's answers.")
    transduction: Transduction = Field("mixture", description="`kmeans` is the STDA paper's rectification.")
    count: int = Field(30, ge=1, le=10_000, description="Synthetic features for each class.")
    seed: int = Field(0, ge=0, lt=2**32)
    paper: PaperSettings = Field(DEFAULT, description="For method `stda-paper`.")

    @property
    def options(self) -> Options:
        return Options(
            method=self.method,
            classifier=self.classifier,
            transductive=self.transductive,
            transduction=self.transduction,
            count=self.count,
            seed=self.seed,
            paper=self.paper,
        )
