"""From a request to a job, and from the job's result to the response."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Annotated, Any

from fastapi import Depends, Header, Request, Response
from pydantic import BaseModel

from models.errors import Cancelled
from service import job_views
from service.bodies import read_body
from service.spec import BINARY, request_body
from workers.jobs.kinds import KINDS
from workers.jobs.queue import JobQueue, overloaded
from workers.jobs.records import Job
from workers.schemas.results import JSON, NPZ
from workers.uploads import Upload

ReadRequest = Callable[[Upload], Awaitable[BaseModel]]

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


async def _queue(request: Request) -> JobQueue:
    queue: JobQueue = request.app.state.queue
    return queue


async def _job_headers(
    prefer: Annotated[
        str,
        Header(alias="Prefer", description="`respond-async`: answer 202 at once, with the job's Location."),
    ] = "",
    idempotency_key: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="The same request with the same key is run once, and gets the first one's answer.",
        ),
    ] = "",
) -> None:
    """Declares in the spec the headers that `dispatch` reads."""


AppQueue = Annotated[JobQueue, Depends(_queue)]
JOB_HEADERS = Depends(_job_headers)


def job_route(
    response: type[BaseModel], body: type[BaseModel] | None = None, /, *, npz: bool = False, **example: Any
) -> dict[str, Any]:
    """The decorator's arguments for a route that calls `dispatch`. `example` is the fields of a body."""
    accepted = {
        "model": job_views.Job,
        "description": "With `Prefer: respond-async`: the job, at `Location`.",
    }
    return {
        "response_model": response,
        "dependencies": [JOB_HEADERS],
        "responses": {202: accepted} | ({200: {"content": {NPZ: {"schema": BINARY}}}} if npz else {}),
        "openapi_extra": body and request_body(body, example),
    }


async def dispatch(
    request: Request, kind: str, owner: str, *, read: ReadRequest | None = None, status: int = 200
) -> Response:
    """Run a job of this kind, and answer with its result, or with 202 if it is not to be waited for.

    `read` makes the job's request, which is otherwise the body. `status` is for a result.
    """
    state = request.app.state
    if state.pending >= state.settings.max_pending:  # before the body, so that a refusal costs nothing
        raise overloaded()
    state.pending += 1
    try:
        with closing(Upload()) as upload:
            body = await (read(upload) if read else read_body(request, KINDS[kind].request, upload))
            return await _run(request, _draft(request, kind, owner, body, status), body, upload)
    finally:
        state.pending -= 1


def _draft(request: Request, kind: str, owner: str, body: BaseModel, status: int) -> Job:
    queue: JobQueue = request.app.state.queue
    key = request.headers.get("idempotency-key") or None
    accept = request.headers.get("accept", "")
    return queue.draft(
        kind,
        owner,
        key,
        name=getattr(body, "name", None),
        accept=NPZ if "npz" in accept or "application/octet-stream" in accept else JSON,
        status=status,
        request_id=request.state.request_id,
        kept=key is not None or _prefers_async(request) or KINDS[kind].queue == "training",
    )


def _prefers_async(request: Request) -> bool:
    return any(_RESPOND_ASYNC.search(value) for value in request.headers.getlist("prefer"))


async def _run(request: Request, draft: Job, body: BaseModel, upload: Upload) -> Response:
    queue: JobQueue = request.app.state.queue
    if _prefers_async(request) or draft.queue == "training":
        job = await queue.submit(draft, body, upload)
        response = job_views.job_response(job, status=202)
        response.headers["Location"] = f"{request.scope['root_path']}/jobs/{job.id}"
        if _prefers_async(request):
            response.headers["Preference-Applied"] = "respond-async"
        return response
    try:
        ended = None
        while ended is None:  # a flushed store has lost the job, so submit it again
            ended = await _unless_client_leaves(request, queue.wait(await queue.submit(draft, body, upload)))
        return Response(await queue.result(ended), ended.status, media_type=ended.media_type)
    finally:
        if not draft.kept:
            queue.forget(draft)


async def _unless_client_leaves(request: Request, work: Awaitable[Job | None]) -> Job | None:
    async def client_leaves() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(client_leaves())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        unfinished = working.cancel()
    if unfinished:
        raise Cancelled("The client left.")
    return working.result()
