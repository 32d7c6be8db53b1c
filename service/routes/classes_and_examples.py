"""/classifiers/{id}/classes and /examples."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from service.access import Owner
from service.bodies import read_body
from service.dispatch import job_route
from service.routes.classifiers import After, ClassifierId, Limit, Saved, dispatch_with_path
from service.spec import BINARY, BLUE, RED, request_body
from workers.classifiers.responses import saved_examples
from workers.classifiers.schemas import (
    ClassChange,
    EditedClassifier,
    ExampleChange,
    ExamplePage,
    NewClasses,
    NewExamples,
    SavedExample,
)
from workers.classifiers.storage import images
from workers.classifiers.storage.editing import editing
from workers.classifiers.storage.records import find_class

router = APIRouter(prefix="/classifiers/{classifier_id}", tags=["Classifiers"])

_BY_ID_OR_NAME = "The id of a class, or its name."
ClassRef = Annotated[str, Path(max_length=200, description=_BY_ID_OR_NAME)]
ExampleId = Annotated[str, Path(max_length=200)]
_SKY = {"name": "sky", "examples": [BLUE]}


@router.post("/classes", status_code=201, **job_route(EditedClassifier, NewClasses, classes=[_SKY]))
async def add_classes(classifier_id: ClassifierId, request: Request, owner: Owner) -> Response:
    """Add classes, with or without examples."""
    return await dispatch_with_path(request, "classifier_add", owner, NewClasses, status=201)


@router.patch("/classes/{class_ref}", **job_route(EditedClassifier, ClassChange, name="crimson square"))
async def change_class(
    classifier_id: ClassifierId, class_ref: ClassRef, request: Request, owner: Owner
) -> Response:
    """Rename or describe a class. Its id stays the same."""
    return await dispatch_with_path(request, "classifier_class", owner, ClassChange)


@router.delete("/classes/{class_ref}", status_code=204)
def delete_class(classifier_id: ClassifierId, class_ref: ClassRef, reader: Saved) -> None:
    """Delete a class with its examples and their images."""
    with editing(reader, classifier_id) as edit:
        edit.remove_class(class_ref)


@router.post(
    "/classes/{class_ref}/examples",
    status_code=201,
    **job_route(EditedClassifier, NewExamples, examples=[RED]),
)
async def add_examples(
    classifier_id: ClassifierId, class_ref: ClassRef, request: Request, owner: Owner
) -> Response:
    """Add examples to a class. One bad example rejects them all."""
    return await dispatch_with_path(request, "classifier_add", owner, NewExamples, status=201)


@router.get("/examples")
def list_examples(
    classifier_id: ClassifierId,
    reader: Saved,
    label: Annotated[str | None, Query(max_length=200, description=_BY_ID_OR_NAME)] = None,
    limit: Limit = 100,
    after: After = None,
) -> ExamplePage:
    """The examples of the classifier, or of one class."""
    page, cursor = reader.example_page(classifier_id, label, limit, after)
    return ExamplePage(examples=saved_examples(page.examples, page.classes), next=cursor)


async def _example_change(request: Request) -> ExampleChange:
    return await read_body(request, ExampleChange)


@router.patch("/examples/{example_id}", openapi_extra=request_body(ExampleChange, {"label": "blue square"}))
def change_example(
    classifier_id: ClassifierId,
    example_id: ExampleId,
    reader: Saved,
    change: Annotated[ExampleChange, Depends(_example_change)],
) -> SavedExample:
    """Move an example to another class, or rename it."""
    with editing(reader, classifier_id) as edit:
        classes = edit.classes()
        values = change.model_dump(include={"name"}, exclude_unset=True)
        if change.label is not None:
            values["class_id"] = find_class(classes, change.label).id
        return saved_examples([edit.change_example(example_id, **values)], classes)[0]


@router.delete("/examples/{example_id}", status_code=204)
def delete_example(classifier_id: ClassifierId, example_id: ExampleId, reader: Saved) -> None:
    """Delete an example and its image."""
    with editing(reader, classifier_id) as edit:
        edit.remove_example(example_id)


@router.get(
    "/examples/{example_id}/image",
    response_class=Response,
    responses={200: {"content": {images.MEDIA_TYPE: {"schema": BINARY}}}},
)
def get_example_image(classifier_id: ClassifierId, example_id: ExampleId, reader: Saved) -> Response:
    """The reduced copy of an example's image, as the backbone sees it."""
    # Not cached, so that no copy outlives the example.
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(reader.image(classifier_id, example_id), media_type=images.MEDIA_TYPE, headers=headers)
