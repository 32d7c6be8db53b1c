"""From a request to a job, and from the job's result to the response."""

import asyncio
from contextlib import closing

from fastapi import Request, Response

from models.errors import Cancelled, Overloaded
from service.bodies import read_body
from workers.kinds import KINDS
from workers.results import JSON, NPZ
from workers.uploads import Upload


async def dispatch(request: Request, kind: str, owner: str) -> Response:
    state = request.app.state
    if state.pending >= state.settings.max_pending:
        raise Overloaded("Too many requests are waiting. Send this one again after Retry-After seconds.")
    state.pending += 1
    try:
        with closing(Upload()) as upload:
            body = await read_body(request, KINDS[kind].request, upload)
            job = asyncio.ensure_future(
                state.runner.run(kind, body, upload, owner=owner, accept=_accept(request))
            )
            gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect can come
            try:
                await asyncio.wait([job, gone], return_when=asyncio.FIRST_COMPLETED)
            finally:
                gone.cancel()
                unfinished = job.cancel()
            if unfinished:
                raise Cancelled("The client left.")
            return Response(job.result().body, media_type=job.result().media_type)
    finally:
        state.pending -= 1


def _accept(request: Request) -> str:
    accept = request.headers.get("accept", "")
    return NPZ if "npz" in accept or "application/octet-stream" in accept else JSON
