"""All that differs between the two clients: how they wait.

Every operation is written once, as a coroutine that waits only through a runtime. `BlockingRuntime` never
suspends, so such a coroutine runs to its end in one step. It needs no event loop, and works inside one.
"""

import functools
import time
from collections.abc import Callable, Coroutine
from contextlib import aclosing, closing
from typing import IO, Any, Concatenate, ParamSpec, TypeVar, cast

import anyio
import anyio.to_thread
import httpx

P = ParamSpec("P")
T = TypeVar("T")

# The server closes a connection after five idle seconds, and a request sent just then would be lost.
_LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=2)


class AsyncRuntime:
    def __init__(self, *, trust_env: bool) -> None:
        self._http = httpx.AsyncClient(trust_env=trust_env, limits=_LIMITS)

    async def send(self, request: httpx.Request, sink: IO[bytes] | None) -> httpx.Response:
        """With a `sink`, the body of a success goes there instead of into memory."""
        async with aclosing(await self._http.send(request, stream=True)) as response:
            if sink is None or not response.is_success:
                await response.aread()
            else:
                async for chunk in response.aiter_bytes():
                    sink.write(chunk)
        return response

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def work(self, function: Callable[[], T]) -> T:
        """Read files, encode or parse, without holding up the event loop."""
        return await anyio.to_thread.run_sync(function)

    async def close(self) -> None:
        await self._http.aclose()


class BlockingRuntime:
    def __init__(self, *, trust_env: bool) -> None:
        self._http = httpx.Client(trust_env=trust_env, limits=_LIMITS)

    async def send(self, request: httpx.Request, sink: IO[bytes] | None) -> httpx.Response:
        with closing(self._http.send(request, stream=True)) as response:
            if sink is None or not response.is_success:
                response.read()
            else:
                sink.writelines(response.iter_bytes())
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def work(self, function: Callable[[], T]) -> T:
        return function()

    async def close(self) -> None:
        self._http.close()


Runtime = AsyncRuntime | BlockingRuntime


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The plain form of an async method, for an object whose session has a `BlockingRuntime`."""

    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            method(self, *args, **kwargs).send(None)
        except StopIteration as end:
            return cast(T, end.value)
        raise RuntimeError(f"{method.__qualname__} waited for something other than its runtime.")

    return run
