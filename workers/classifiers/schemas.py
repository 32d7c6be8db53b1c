"""/classifiers: what is sent and answered, and the jobs that the routes make of it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema

from models.confidence.report import LeaveOneOutScores
from workers.schemas.episodes import PredictRequest
from workers.schemas.items import Classes, Direction, Items, Name, RequestModel

SavedMethod = Literal["stda", "none"]
Description = Annotated[str, Field(max_length=2000)]
ExampleName = Annotated[str, Field(max_length=4096)]
# The same format whether a job or a route answers.
Moment = Annotated[
    datetime, PlainSerializer(datetime.isoformat), WithJsonSchema({"type": "string", "format": "date-time"})
]


class NewClasses(RequestModel):
    classes: Classes


class NewClassifier(NewClasses):
    name: Name = Field(description="For people. It need not be unique.")
    backbone: Name | None = Field(None, description="By default the base set's, else the server's default.")
    base_set: Name | None = Field(None, description="By default the one that comes with the backbone.")
    method: SavedMethod = Field("stda", description="`none` ignores the names of the classes.")


class NewExamples(RequestModel):
    examples: Items = Field(min_length=1)


class ClassifierChange(RequestModel):
    """What is left out stays as it is."""

    name: Name | None = None
    backbone: Name | None = Field(None, description="Embeds the kept images again, if the space differs.")
    base_set: Name | None = Field(None, description="Null means the one that comes with the backbone.")
    method: SavedMethod | None = None
    drop_examples_without_images: bool = Field(
        False, description="Let a change of backbone remove the examples that have no image to embed."
    )


class ClassChange(RequestModel):
    """What is left out stays as it is. Null removes a description or a semantic vector."""

    name: Name | None = None
    description: Description | None = None
    semantic: Direction | None = None


class ExampleChange(RequestModel):
    """What is left out stays as it is."""

    name: ExampleName | None = None
    label: Name | None = Field(None, description="The id or name of the class to move it to.")


class SavedClass(BaseModel):
    id: str
    name: str
    description: str | None
    examples: int


class SavedExample(BaseModel):
    id: str
    name: str | None = Field(description="The `id` or file name that it was sent with.")
    class_id: str
    label: str = Field(description="The name of its class.")
    sha256: str | None = Field(description="Of the file that was sent. Null if it came as `features`.")
    has_image: bool = Field(description="Whether a reduced copy is kept, to show and to embed again.")


class ClassifierSummary(BaseModel):
    id: str
    name: str
    revision: int = Field(description="Rises with every edit.")
    backbone: str | None = Field(description="Null for a base set that was built from features alone.")
    base_set: str | None
    space: str = Field(description="Names the backbone's weights and preprocessing.")
    method: SavedMethod
    class_count: int
    example_count: int
    read_only: bool = Field(description="True for an API key where the command line saved it.")
    created_at: Moment
    updated_at: Moment


class SavedClassifier(ClassifierSummary):
    classes: list[SavedClass]


class EditedClassifier(SavedClassifier):
    added: list[SavedExample] = Field([], description="The examples that this request added, in its order.")
    warnings: list[str] = []


class ClassifierPage(BaseModel):
    classifiers: list[ClassifierSummary] = Field(description="Newest first.")
    next: str | None = Field(description="Send it as `after` for the next page. Null on the last.")


class ExamplePage(BaseModel):
    examples: list[SavedExample] = Field(description="Oldest first.")
    next: str | None = Field(description="Send it as `after` for the next page. Null on the last.")


class ClassifierJob(BaseModel):
    """A job about one classifier. The report needs nothing more."""

    classifier_id: str


class ChangeJob(ClassifierJob):
    body: ClassifierChange


class ClassJob(ClassifierJob):
    class_ref: str
    body: ClassChange


class AddJob(ClassifierJob):
    """New classes, or new examples for the class that `class_ref` names."""

    class_ref: str | None = None
    merge: bool = False  # a class that exists takes the examples, where otherwise the edit would be refused
    body: NewClasses | NewExamples


class PredictJob(ClassifierJob):
    body: PredictRequest


class Mislabelled(BaseModel):
    example: SavedExample
    suggested: str = Field(description="The class that it probably belongs to.")
    probability: float


class DuplicatePair(BaseModel):
    example: SavedExample
    original: SavedExample = Field(description="An earlier example that it equals, or nearly.")
    similarity: float


class ClassifierReport(LeaveOneOutScores):
    revision: int = Field(description="The revision of the classifier that was examined.")
    mislabelled: list[Mislabelled]
    duplicates: list[DuplicatePair]
    warnings: list[str]
