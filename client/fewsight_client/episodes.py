"""Classifying, augmenting and embedding, in as many requests as the images need."""

import functools
import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsight_client.answers import Answers, Augmented, Features, Prediction
from fewsight_client.errors import ItemError, LimitExceeded, UnknownSha256
from fewsight_client.inputs import ClassItems
from fewsight_client.items import Item, Json
from fewsight_client.progress import measuring
from fewsight_client.session import Call, Session
from fewsight_client.uploads import (
    BatchReader,
    Group,
    Wired,
    count_images,
    digests_first,
    is_miss,
    send_by_digest,
)

MAX_ITEMS = 20_000  # the server's limit on the examples and queries of one request
# Far more than a batch of uploads, because each request fits the examples again. Far fewer than the server's
# cache holds, and than would pass its limit on probabilities.
QUERIES_A_REQUEST = 4096

Options = Mapping[str, Any]


async def classify(
    session: Session, classes: list[ClassItems], queries: list[Item], options: Options
) -> Answers:
    """Only transductive answers depend on the other queries, so only they are never split."""
    examples = _examples_of(classes)
    size = (
        len(queries)
        if options.get("transductive")
        else max(1, min(QUERIES_A_REQUEST, MAX_ITEMS - len(examples)))
    )
    _check_size(len(examples) + size)

    async def send(part: list[Item], wired: Wired) -> Answers:
        answers = await session.fetch(
            Answers, Call("POST", "/episodes", _body(classes, part, options, wired), safe=True)
        )
        for prediction in answers:
            if prediction.error and is_miss(prediction.error):
                raise UnknownSha256(prediction.error.detail)
        return answers

    parts = []
    with measuring(session.config.progress, count_images([*examples, *queries])) as meter:
        for part in _parts(_identified(queries), size):
            groups = (Group("examples", examples), Group("queries", part, are_queries=True))
            parts.append(await send_by_digest(session, groups, options, meter, functools.partial(send, part)))
    return _joined(parts, queries, (prediction for part in parts for prediction in part))


async def predict(session: Session, path: str, queries: list[Item], options: Options) -> Answers:
    """A saved classifier is fitted already, so each batch is simply a request."""
    found: dict[Item, Prediction] = {}
    parts: list[Answers] = []

    async def send(wired: Wired) -> list[ItemError | None]:
        answers = await session.fetch(
            Answers, Call("POST", path, {**options, "queries": [*wired.values()]}, safe=True)
        )
        found.update(zip(wired, answers, strict=True))
        parts.append(answers)
        return [prediction.error for prediction in answers]

    reader = BatchReader(session, _identified(queries))
    with measuring(session.config.progress, len(queries)) as meter:
        while batch := await reader.next():
            await digests_first(session, batch, send)
            meter.advance("queries", len(batch))
    return _joined(parts, queries, (found[query] for query in queries))


async def augment(
    session: Session, classes: list[ClassItems], queries: list[Item], options: Options
) -> Augmented:
    examples = _examples_of(classes)
    _check_size(len(examples) + len(queries))

    async def send(wired: Wired) -> dict[str, NDArray[Any]]:
        return await _arrays(session, "/augment", _body(classes, queries, options, wired))

    with measuring(session.config.progress, count_images([*examples, *queries])) as meter:
        groups = (Group("examples", examples), Group("queries", queries))
        arrays = await send_by_digest(session, groups, options, meter, send)
    values: Json = {
        name: arrays[name] if name.endswith(("features", "labels")) else arrays[name].tolist()
        for name in (field.name for field in fields(Augmented))
    }
    return Augmented(**values)


async def embed(session: Session, images: list[Item], options: Options) -> Features:
    async def send(wired: Wired) -> Features:
        return (await _arrays(session, "/embed", {**options, "images": [*wired.values()]}))["features"]

    with measuring(session.config.progress, count_images(images)) as meter:
        parts = [
            await send_by_digest(session, [Group("images", part)], options, meter, send)
            for part in _parts(images, QUERIES_A_REQUEST)
        ]
    return np.concatenate(parts)


def _examples_of(classes: Iterable[ClassItems]) -> list[Item]:
    return [item for entry in classes for item in entry.examples]


def _check_size(items: int) -> None:
    if items > MAX_ITEMS:
        raise LimitExceeded(
            f"This needs {items:,} examples and queries in one request, over the limit of {MAX_ITEMS:,}. "
            "Transductive queries cannot be split, and more examples need a saved classifier."
        )


def _parts(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _identified(queries: list[Item]) -> list[Item]:
    """The server would number them afresh in each request."""
    for query in queries:
        query.id = str(query.position) if query.id is None else query.id
    return queries


def _body(classes: list[ClassItems], queries: list[Item], options: Options, wired: Wired) -> Json:
    return {
        **options,
        "classes": [entry.wire(wired) for entry in classes],
        "queries": [wired[q] for q in queries],
    }


def _joined(parts: Sequence[Answers], queries: list[Item], predictions: Iterable[Prediction]) -> Answers:
    return replace(
        parts[-1],
        predictions=[
            replace(prediction, error=query.error) if query.error else prediction
            for query, prediction in zip(queries, predictions, strict=True)
        ],
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


async def _arrays(session: Session, path: str, body: Json) -> dict[str, NDArray[Any]]:
    call = Call("POST", path, body, accept="application/x-npz", safe=True)
    file = io.BytesIO()
    await session.send(call, file)
    if not zipfile.is_zipfile(file):
        raise session.unexpected(call)
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)
