"""Requests to one server: the key, retries, and answers turned into values or exceptions."""

import functools
import itertools
import os
import random
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar, cast

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from fewsight_client.errors import (
    ConnectionFailed,
    InvalidInput,
    Problem,
    Unauthorized,
    UnexpectedAnswer,
    error_for,
)
from fewsight_client.progress import ShowProgress
from fewsight_client.runtimes import Runtime

T = TypeVar("T")

_CONNECT_TIMEOUT_S = 10
_LONGEST_PAUSE_S = 8
_REFUSED = (408, 429, 503)  # the server did nothing
_LOST_BY_PROXY = (502, 504)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_LOST = (httpx.NetworkError, httpx.RemoteProtocolError)

_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


@dataclass(frozen=True)
class Config:
    url: str
    api_key: str | None = field(repr=False)
    progress: ShowProgress
    timeout_s: float | None
    retry_s: float
    batch_size: int
    batch_mb: float


@dataclass(frozen=True)
class Call:
    """One request.

    Attributes:
        body: Sent as JSON; a `Path` is sent as the zip archive that it names.
        safe: Sending it twice does no more than sending it once, as with any GET.
        keyed: It is a write that the server runs once for each Idempotency-Key.
    """

    method: str
    path: str
    body: object = None
    params: Mapping[str, str | int | None] = field(default_factory=dict)
    accept: str = "application/json"
    safe: bool = False
    keyed: bool = False


class Session:
    def __init__(self, config: Config, runtime: type[Runtime]) -> None:
        self.config = config
        self._url = _checked_url(config.url)
        self.address = str(self._url.copy_with(userinfo=b"")).rstrip("/")
        # A proxy from the environment could not reach this machine's server, and would see the key.
        local = self._url.scheme == "http" and self._url.host in ("localhost", "127.0.0.1", "::1")
        self.runtime = runtime(trust_env=not local)
        key = (os.environ.get("FEWSIGHT_API_KEY", "") if config.api_key is None else config.api_key).strip()
        if not key.isprintable():  # httpx's own error would show the key
            raise InvalidInput("The API key has a line break or a control character in it. Copy it again.")
        self._authorization = f"Bearer {key}".encode() if key else None
        self._reached = False

    async def fetch(self, answer: type[T], call: Call) -> T:
        """Send the call, and read its answer as that type."""
        response = await self.send(call)
        try:
            return cast(T, await self.runtime.work(lambda: _adapter(answer).validate_json(response.content)))
        except ValidationError as error:
            raise self.unexpected(call) from error

    async def fetch_list(self, entry: Any, call: Call, field: str) -> list[Any]:
        """The list in one field of the answer, and of each further page that its `next` leads to."""
        page: Any = await self.fetch(_page_type(entry, field), call)
        found = list(getattr(page, field))
        while page.next is not None:
            page = await self.fetch(type(page), replace(call, params={**call.params, "after": page.next}))
            found += getattr(page, field)
        return found

    def unexpected(self, call: Call) -> UnexpectedAnswer:
        return UnexpectedAnswer(
            f"{self.address}{call.path} did not answer as Fewsight does. Check the address, and that the "
            "server is no older than this client."
        )

    async def send(self, call: Call, sink: IO[bytes] | None = None) -> httpx.Response:
        """Send the call, and again after a failure that may pass, unless that could repeat a write."""
        request = await self.runtime.work(lambda: self._build(call))
        repeatable = call.method == "GET" or call.safe or call.keyed
        pauses, deadline = _pauses(), None
        while True:
            if sink is not None:
                sink.seek(0)
                sink.truncate()
            try:
                response = await self.runtime.send(request, sink)
            except httpx.RequestError as cause:
                error: Exception = self._connection_failed(cause)
                # A server that never answered is more likely mistyped or not started than restarting.
                again = (
                    self._reached if isinstance(cause, _NOT_SENT) else repeatable and isinstance(cause, _LOST)
                )
                pause = next(pauses)
            else:
                self._reached = True
                if response.is_success:
                    return response
                error = self._refusal(response)
                again = response.status_code in _REFUSED or (
                    repeatable and response.status_code in _LOST_BY_PROXY
                )
                pause = next(pauses) + _retry_after_s(response)
            deadline = deadline or time.monotonic() + self.config.retry_s
            if not again or time.monotonic() + pause > deadline:
                raise error
            await self.runtime.sleep(pause)

    def _build(self, call: Call) -> httpx.Request:
        headers = {
            b"Accept": call.accept.encode(),
            b"Accept-Encoding": b"gzip",
            b"User-Agent": b"fewsight-client",
        }
        if self._authorization:
            headers[b"Authorization"] = self._authorization
        if call.keyed:
            headers[b"Idempotency-Key"] = uuid.uuid4().hex.encode()
        content = None
        if isinstance(call.body, Path):
            headers[b"Content-Type"] = b"application/zip"
            headers[b"Content-Length"] = b"%d" % call.body.stat().st_size
        elif call.body is not None:
            headers[b"Content-Type"], content = b"application/json", _json(call.body)
        request = httpx.Request(
            call.method,
            str(self._url).rstrip("/") + call.path,
            params={name: value for name, value in call.params.items() if value is not None},
            headers=headers,
            content=content,
            extensions={
                "timeout": httpx.Timeout(self.config.timeout_s, connect=_CONNECT_TIMEOUT_S).as_dict()
            },
        )
        if isinstance(call.body, Path):
            request.stream = _FileBody(call.body)
        return request

    def _connection_failed(self, cause: httpx.RequestError) -> ConnectionFailed:
        waited = isinstance(cause, httpx.ReadTimeout)
        cure = "Raise `timeout_s`." if waited else "Check the address, and that `fewsight serve` is running."
        error = ConnectionFailed(
            f"No answer came from {self.address} ({str(cause) or type(cause).__name__}). {cure}"
        )
        error.__cause__ = cause
        return error

    def _refusal(self, response: httpx.Response) -> Exception:
        try:
            problem: Problem = _adapter(Problem).validate_json(response.content)
        except ValidationError:
            moved = f" to {response.headers['location']}" if response.has_redirect_location else ""
            detail = (
                f"Something other than Fewsight answered for {self.address}: {response.status_code} "
                f"{response.reason_phrase}{moved}. Check the address and any proxy; on 413, lower `batch_mb`."
            )
            return error_for(None, detail, response.status_code)
        error = problem.exception()
        if isinstance(error, Unauthorized):
            error.add_note("Give the client `api_key`, or set FEWSIGHT_API_KEY.")
        return error


class HasId(Protocol):
    @property
    def id(self) -> str: ...


def id_of(thing: str | HasId) -> str:
    """Checked, because `..` in a path would turn deleting an example into deleting its classifier."""
    value = thing if isinstance(thing, str) else thing.id
    if not re.fullmatch(r"[\w-]{1,200}", value, re.ASCII):
        raise InvalidInput(
            f"{value[:200]!r} is not an id. Pass an object that the client returned, or its `id`."
        )
    return value


class Resource:
    """A group of operations. A blocking class shares the async one's, so they use only the session."""

    def __init__(self, session: Session) -> None:
        self._session = session


class _FileBody(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body for either client, which starts afresh on each attempt."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            while chunk := file.read(2**20):
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


@functools.cache
def _page_type(entry: Any, field: str) -> type:
    return make_dataclass("Page", [(field, list[entry]), ("next", str | None, None)])


def _checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
        raise InvalidInput("The server's address is not valid. Write it like http://127.0.0.1:8000.")
    return url


def _json(body: object) -> bytes:
    try:
        return to_json(body, fallback=_plain)
    except PydanticSerializationError as error:
        raise InvalidInput(f"An option or a name cannot be sent as JSON: {error}") from None


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars, as lists and numbers."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"it is a {type(value).__name__}. Use text, numbers, lists and dictionaries.")
    return value.tolist()


def _pauses() -> Iterator[float]:
    """Doubling, and spread out so that clients refused together do not return together."""
    jitter = random.SystemRandom()  # leaves the program's own seeded generator alone
    for attempt in itertools.count():
        yield min(0.25 * 2 ** min(attempt, 10), _LONGEST_PAUSE_S) * jitter.uniform(0.5, 1)


def _retry_after_s(response: httpx.Response) -> int:
    value = response.headers.get("retry-after", "")
    return int(value) if value.isdecimal() else 0
