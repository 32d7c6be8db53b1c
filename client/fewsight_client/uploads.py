"""Uploading, in bounded requests, the images whose features the server lacks."""

import functools
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fewsight_client.errors import ItemError, UnknownSha256
from fewsight_client.items import Batch, Item, Json, batches, in_full, raise_unreadable
from fewsight_client.progress import Meter
from fewsight_client.session import Call, Session

T = TypeVar("T")
Wired = Mapping[Item, Json]

_SPACE_OPTIONS = ("backbone", "base_set")
_VIEW_OPTIONS = ("views", "view_kind")


@dataclass(frozen=True)
class Group:
    """Items that are embedded alike. Only queries may be unreadable, and have several views."""

    stage: str
    items: Sequence[Item]
    are_queries: bool = False


class BatchReader:
    """Reads items in batches of the size that the client was given."""

    def __init__(self, session: Session, items: Iterable[Item]) -> None:
        self._runtime = session.runtime
        self._batches: Iterator[Batch] = batches(
            items,
            session.config.batch_size,
            session.config.batch_mb * 2**20 * 3 / 4,  # base64 adds a third
        )

    async def next(self) -> Batch | None:
        return await self._runtime.work(lambda: next(self._batches, None))


async def digests_first(
    session: Session, batch: Batch, send: Callable[[Wired], Awaitable[Sequence[ItemError | None]]]
) -> None:
    """Send a batch by digest, then send in full what the server does not hold. Unreadable items are marked.

    `send` returns an error or None for each item that it is given.
    """
    errors = dict(zip(batch, await send({item: item.wire() for item in batch}), strict=True))
    if missed := {item: batch[item] for item, error in errors.items() if is_miss(error)}:
        wired = await session.runtime.work(lambda: in_full(missed))
        errors.update(zip(missed, await send(wired), strict=True))
    for item, error in errors.items():
        if error:
            item.reject(error.code, error.reason or error.detail)


async def send_by_digest(
    session: Session,
    groups: Sequence[Group],
    options: Mapping[str, object],
    meter: Meter,
    send: Callable[[Wired], Awaitable[T]],
) -> T:
    """Have the server hold the images' features, then `send` one request that names them by digest.

    `send` raises `UnknownSha256` if some have been dropped since. Those are then uploaded again. If the
    cache is down or too small, the request carries every image itself.
    """
    items = [item for group in groups for item in group.items]
    for fresh in (True, False):
        for group in groups:
            # Examples that an earlier part of the same call sent have their digests already.
            images = [item for item in group.items if item.features is None and not (fresh and item.digest)]
            await _cache(session, group, images, options, meter if fresh else None)
        try:
            return await send({item: item.wire() for item in items})
        except UnknownSha256:
            continue
    return await send(await session.runtime.work(lambda: in_full({item: item.read() for item in items})))


def count_images(items: Iterable[Item]) -> int:
    """How far `send_by_digest` will advance its meter."""
    return sum(item.features is None for item in items)


def is_miss(error: ItemError | None) -> bool:
    return error is not None and error.code == UnknownSha256.code


async def _cache(
    session: Session, group: Group, images: list[Item], options: Mapping[str, object], meter: Meter | None
) -> None:
    names = _SPACE_OPTIONS + _VIEW_OPTIONS if group.are_queries else _SPACE_OPTIONS
    send = functools.partial(_post, session, {name: options[name] for name in names if name in options})
    reader = BatchReader(session, images)
    while batch := await reader.next():
        await digests_first(session, batch, send)
        if not group.are_queries:
            raise_unreadable(batch)
        if meter:
            meter.advance(group.stage, len(batch))


async def _post(session: Session, options: Json, wired: Wired) -> list[ItemError | None]:
    call = Call("POST", "/cache", options | {"images": list(wired.values())}, safe=True)
    return await session.fetch_list(ItemError | None, call, "errors")
