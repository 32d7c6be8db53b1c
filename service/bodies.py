"""Reading a request's body: to disk as it arrives, then into a model, with its images set aside."""

import asyncio
import codecs
import tempfile
import threading
from contextlib import closing, nullcontext
from typing import IO, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from service.forms import read_form
from service.problems import MalformedBody, UnsupportedMediaType, UploadStalled, validation_failure
from workers.limits import MAX_BODY_BYTES, MAX_JSON_VALUES, check_limit
from workers.uploads import IN_MEMORY_BYTES, Upload

M = TypeVar("M", bound=BaseModel)

STALL_TIMEOUT_S = 60

_LARGE_JSON_BYTES = 16 * 2**20
_large_json = threading.Lock()  # JSON is parsed whole in memory, so large bodies take turns


async def read_body(request: Request, model: type[M], upload: Upload | None = None) -> M:
    """JSON or multipart. Each image goes to `upload`, and its item is left with a `sha256`."""
    if upload is None:  # the model takes no images
        with closing(Upload()) as unused:
            return await read_body(request, model, unused)
    media_type, options = parse_options_header(request.headers.get("content-type"))
    is_form = media_type.lower() == b"multipart/form-data"
    if not is_form and media_type.lower() != b"application/json":
        raise UnsupportedMediaType("Set the Content-Type header to application/json or multipart/form-data.")

    def parse() -> M:
        try:
            if is_form:
                fields = read_form(body, options.get(b"boundary", b""), upload)
                return model.model_validate(fields, context=upload)
            return _read_json(body, model, upload)
        except ValidationError as error:
            faults = error.errors(include_url=False, include_input=False, include_context=False)
        raise validation_failure(faults)  # outside the handler, as the first error holds the whole body

    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
        await receive_into(body, request)
        return await run_in_threadpool(parse)


async def receive_into(file: IO[bytes], request: Request, max_bytes: int = MAX_BODY_BYTES) -> None:
    """Write the body to `file`, and rewind it."""
    check_limit(int(request.headers.get("content-length", 0)), max_bytes, "bytes")
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(STALL_TIMEOUT_S) as deadline:
            async for chunk in request.stream():
                check_limit(file.tell() + len(chunk), max_bytes, "bytes")
                file.write(chunk)
                deadline.reschedule(loop.time() + STALL_TIMEOUT_S)
    except TimeoutError:
        raise UploadStalled(
            f"No part of the body came for {STALL_TIMEOUT_S} seconds. Send it again."
        ) from None
    except ClientDisconnect:
        raise MalformedBody("The connection closed before the end of the body.") from None
    file.seek(0)


def _read_json(body: IO[bytes], model: type[M], upload: Upload) -> M:
    size = body.seek(0, 2)
    body.seek(0)
    with _large_json if size > _LARGE_JSON_BYTES else nullcontext():
        text = body.read().removeprefix(codecs.BOM_UTF8)
        if size > 2 * MAX_JSON_VALUES:  # a parsed value takes many times the bytes of its text
            check_limit(text.count(b","), MAX_JSON_VALUES, "JSON values")
        return model.model_validate_json(text, context=upload)
