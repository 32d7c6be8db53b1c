"""Every error as `application/problem+json` (RFC 9457). None repeats the request's body."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from itertools import takewhile
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from models import errors
from workers.schemas.items import ErrorFields, format_location

PROBLEM_JSON = "application/problem+json"
RETRY_AFTER_S = 2

_FAULTS_SHOWN = 5
_OWN_FAULT_CODES = ("duplicate_name", "empty_name")
_LISTS = ("classes", "examples", "queries", "images")


class Unauthorized(errors.FewsightError):
    code = "unauthorized"


class Forbidden(errors.FewsightError):
    code = "forbidden"


class MalformedBody(errors.FewsightError):
    code = "malformed_body"


class UnsupportedMediaType(errors.FewsightError):
    code = "unsupported_media_type"


class UploadStalled(errors.FewsightError):
    code = "upload_stalled"


STATUSES: dict[type[errors.FewsightError], int] = {
    MalformedBody: 400,
    Unauthorized: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    UploadStalled: 408,
    errors.Conflict: 409,
    errors.Cancelled: 409,
    errors.LimitExceeded: 413,
    UnsupportedMediaType: 415,
    errors.InvalidInput: 422,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
}
# The more exact codes, under the kind that each is usually raised as. `make openapi` makes the client's
# exception classes from these two tables.
CODES: dict[type[errors.FewsightError], str] = {
    errors.FewsightError: "internal_error method_not_allowed",
    Forbidden: "cross_site foreign_host",
    errors.NotFound: "no_image unknown_class unknown_classifier unknown_example unknown_job",
    errors.Conflict: "examples_without_images job_unfinished last_class name_taken read_only",
    errors.LimitExceeded: "archive_too_large image_too_large",
    errors.InvalidInput: """archive_too_new bad_checkpoint bad_recipe bad_split damaged_archive
        datasets_not_configured dimension_mismatch duplicate_name empty_name features_required
        idempotency_key_reused invalid_setting no_learned_crops outside_datasets overlapping_splits
        space_mismatch too_few_classes too_few_images training_diverged unknown_backbone unknown_base_set
        unknown_data unknown_sha256 unreadable_image""",
    errors.UnreadableImage: "heic_unsupported invalid_base64",
    errors.Unavailable: """broker_full broker_unavailable database_too_new database_unavailable
        deadline_exceeded device_unavailable disk_full download_failed job_lost model_unavailable
        name_encoder_mismatch no_worker not_ready out_of_memory worker_lost""",
}


class Problem(ErrorFields):
    title: str
    status: int


def problem_of(error: errors.FewsightError) -> Problem:
    status = next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 500)
    return Problem.of(error, title=HTTPStatus(status).phrase, status=status)


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    headers = dict(headers or {})
    if problem.status in (429, 503):
        headers["Retry-After"] = str(RETRY_AFTER_S)
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(problem.model_dump(), problem.status, headers, PROBLEM_JSON)


def validation_failure(faults: Sequence[Mapping[str, Any]]) -> errors.FewsightError:
    """The first few of pydantic's faults, each with its place. The location is that of the first."""
    first = faults[0]
    detail = " ".join(f"{_place(fault['loc'])}: {_reason(fault)}." for fault in faults[:_FAULTS_SHOWN])
    if first["type"] == "json_invalid":
        return MalformedBody(f"{detail} Send JSON in UTF-8.")
    if first["type"] == "too_long":
        return errors.LimitExceeded(f"{detail} Split it into smaller requests.")
    code = first["type"] if first["type"] in _OWN_FAULT_CODES else None
    # Pairs of a list's name and an index, as far as they lead to a class or an item.
    pairs = zip(first["loc"][::2], first["loc"][1::2], strict=False)
    location = tuple(step for pair in takewhile(lambda pair: pair[0] in _LISTS, pairs) for step in pair)
    reason = f"{_reason(first)}." if location else None
    return errors.InvalidInput(detail, code=code, location=location, reason=reason)


def _reason(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        return "There is no such field or option. Check its spelling in /docs"
    return str(fault["msg"][:400])


def _place(location: errors.Location) -> str:
    return format_location(location).encode(errors="replace").decode() or "The body"


def add_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(errors.FewsightError)
    async def known(request: Request, error: errors.FewsightError) -> JSONResponse:
        return problem_response(problem_of(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return problem_response(problem_of(validation_failure(error.errors())))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> JSONResponse:
        status = HTTPStatus(error.status_code)
        detail = f"{error.detail}. /docs lists the routes."
        problem = Problem(title=status.phrase, status=status, code=status.name.lower(), detail=detail)
        return problem_response(problem, error.headers)

    @app.exception_handler(OSError)
    async def system(request: Request, error: OSError) -> JSONResponse:
        if (explained := errors.full_disk(error)) is None:
            raise error
        return problem_response(problem_of(explained))

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        # Starlette raises it again after this answer, and the server logs the traceback.
        return await known(request, errors.FewsightError("The request failed. The server's log says why."))
