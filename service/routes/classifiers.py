"""/classifiers: whole classifiers. What needs a backbone or a fit is a job; the rest is done here."""

import functools
import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

import orjson
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from service.access import AppSettings, Owner
from service.bodies import read_body, receive_into
from service.dispatch import dispatch, job_route
from service.spec import BINARY, RED, SQUARES
from workers.classifiers import archive, responses
from workers.classifiers.schemas import (
    ClassifierChange,
    ClassifierPage,
    ClassifierReport,
    EditedClassifier,
    NewClassifier,
    SavedClassifier,
)
from workers.classifiers.storage import editing
from workers.classifiers.storage.reading import Reader
from workers.jobs.kinds import KINDS
from workers.schemas.episodes import EpisodeResponse, PredictRequest
from workers.schemas.items import Name
from workers.uploads import Upload

router = APIRouter(prefix="/classifiers", tags=["Classifiers"])

_CHUNK_BYTES = 2**20
_ARCHIVE = {archive.MEDIA_TYPE: {"schema": BINARY}}
_ARCHIVE_BODY = {"required": True, "content": _ARCHIVE | {"application/octet-stream": {"schema": BINARY}}}


def _reader(settings: AppSettings, owner: Owner) -> Reader:
    return Reader(settings, owner)


Saved = Annotated[Reader, Depends(_reader)]
ClassifierId = Annotated[str, Path(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most that the page may hold.")]
After = Annotated[str | None, Query(max_length=200, description="The last page's `next`.")]


async def dispatch_with_path(
    request: Request, kind: str, owner: str, body: type[BaseModel] | None = None, status: int = 200
) -> Response:
    """`dispatch` a job that is made of the path's parameters and of the body, if the route takes one."""

    async def read(upload: Upload) -> BaseModel:
        fields = {"body": await read_body(request, body, upload)} if body else {}
        return KINDS[kind].request.model_validate(request.path_params | fields)

    return await dispatch(request, kind, owner, read=read, status=status)


@router.post(
    "", status_code=201, **job_route(EditedClassifier, NewClassifier, name="squares", classes=SQUARES)
)
async def create_classifier(request: Request, owner: Owner) -> Response:
    """Save classes and their examples, to predict with and to correct later."""
    response = await dispatch(request, "classifier_create", owner, status=201)
    if response.status_code == 201:
        response.headers["Location"] = f"{request.url.path}/{orjson.loads(response.body)['id']}"
    return response


@router.get("")
def list_classifiers(reader: Saved, limit: Limit = 100, after: After = None) -> ClassifierPage:
    """This API key's classifiers, and those that the command line saved."""
    return responses.page(reader, limit, after)


@router.post("/import", status_code=201, openapi_extra={"requestBody": _ARCHIVE_BODY})
async def import_classifier(
    request: Request,
    response: Response,
    reader: Saved,
    name: Annotated[Name | None, Query(description="By default the name in the archive.")] = None,
    idempotency_key: Annotated[str, Header(max_length=200, description="Makes it safe to send again.")] = "",
) -> EditedClassifier:
    """Save an exported archive, sent as the whole body, as a new classifier."""
    with tempfile.TemporaryFile() as file:
        await receive_into(file, request, archive.MAX_ARCHIVE_BYTES)
        saved = await run_in_threadpool(archive.import_classifier, reader, file, name, idempotency_key)
    response.headers["Location"] = request.url.path.removesuffix("import") + saved.id
    return saved


@router.get("/{classifier_id}")
def get_classifier(classifier_id: ClassifierId, reader: Saved) -> SavedClassifier:
    """A classifier and its classes."""
    return responses.detail(reader, classifier_id)


@router.patch("/{classifier_id}", **job_route(EditedClassifier, ClassifierChange, name="shapes"))
async def change_classifier(classifier_id: ClassifierId, request: Request, owner: Owner) -> Response:
    """Rename a classifier, or move it to another backbone, base set or method."""
    return await dispatch_with_path(request, "classifier_change", owner, ClassifierChange)


@router.delete("/{classifier_id}", status_code=204)
def delete_classifier(classifier_id: ClassifierId, reader: Saved) -> None:
    """Delete a classifier with all its features and images."""
    editing.remove(reader, classifier_id)


@router.post("/{classifier_id}/predict", **job_route(EpisodeResponse, PredictRequest, queries=[RED]))
async def predict(classifier_id: ClassifierId, request: Request, owner: Owner) -> Response:
    """Label the queries, as /episodes would with the classifier's classes."""
    return await dispatch_with_path(request, "classifier_predict", owner, PredictRequest)


@router.get("/{classifier_id}/report", **job_route(ClassifierReport))
async def get_report(classifier_id: ClassifierId, request: Request, owner: Owner) -> Response:
    """Leave-one-out accuracy, confusions, suspect and duplicate examples, and where more would help."""
    return await dispatch_with_path(request, "classifier_report", owner)


@router.get(
    "/{classifier_id}/export", response_class=StreamingResponse, responses={200: {"content": _ARCHIVE}}
)
def export_classifier(classifier_id: ClassifierId, reader: Saved) -> StreamingResponse:
    """The classifier with its features and images, as one archive for /classifiers/import."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        archive.export_classifier(reader, classifier_id, file)
    except BaseException:
        file.close()
        raise
    headers = {
        "Content-Length": str(file.seek(0, 2)),
        "Content-Disposition": f'attachment; filename="classifier-{classifier_id}.zip"',
    }
    return StreamingResponse(_chunks(file), media_type=archive.MEDIA_TYPE, headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(functools.partial(file.read, _CHUNK_BYTES), b"")
