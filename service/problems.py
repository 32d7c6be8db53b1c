"""Every error as `application/problem+json` (RFC 9457). None repeats the request's body."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from models import errors

PROBLEM_JSON = "application/problem+json"
RETRY_AFTER_S = 2

_FAULTS_SHOWN = 5
_OWN_FAULT_CODES = ("duplicate_name", "empty_name")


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


_STATUSES: dict[type[errors.FewsightError], int] = {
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


class Problem(BaseModel):
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="Names the input and the cure.")


def problem_of(error: errors.FewsightError) -> Problem:
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
    return Problem(title=HTTPStatus(status).phrase, status=status, code=error.code, detail=error.detail)


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    headers = dict(headers or {})
    if problem.status in (429, 503):
        headers["Retry-After"] = str(RETRY_AFTER_S)
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(problem.model_dump(), problem.status, headers, PROBLEM_JSON)


def validation_failure(faults: Sequence[Mapping[str, Any]]) -> errors.FewsightError:
    """The first few of pydantic's faults, each with its place."""
    first = faults[0]
    detail = " ".join(f"{_place(fault['loc'])}: {_reason(fault)}." for fault in faults[:_FAULTS_SHOWN])
    if first["type"] == "json_invalid":
        return MalformedBody(f"{detail} Send JSON in UTF-8.")
    if first["type"] == "too_long":
        return errors.LimitExceeded(f"{detail} Split it into smaller requests.")
    return errors.InvalidInput(detail, code=first["type"] if first["type"] in _OWN_FAULT_CODES else None)


def _reason(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        return "There is no such field or option. Check its spelling in /docs"
    return str(fault["msg"][:400])


def _place(location: Sequence[str | int]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in location)
    return "".join(steps).removeprefix(".").encode(errors="replace").decode() or "The body"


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
        return problem_response(
            problem_of(errors.FewsightError("The request failed. The server's log says why."))
        )
