"""The workloads. Every image is a file that no server has seen, unless a case says otherwise."""

import base64
import functools
import io
import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from service.samples import SAMPLES

SMALL, PHOTO = (160, 120), (4000, 3000)
OURS = ("embedded", "distributed")
_serial = itertools.count()


@functools.cache
def _jpeg(index, size):
    """A sample photo with grain, which brings 12 MP to the 2 to 3 MB of a phone's file."""
    pixels = np.array(Image.open(io.BytesIO(SAMPLES[index].jpeg())).resize(size), np.int16)
    pixels += np.random.default_rng(index).integers(-8, 9, (*pixels.shape[:2], 1), np.int16)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def images(count, size=SMALL, picture=None):
    """Bytes after the end of each JPEG make it new to a cache, and cost a decoder nothing."""
    pictures = (index if picture is None else picture for index in range(count))
    files = (_jpeg(index % len(SAMPLES), size) + b"%d" % next(_serial) for index in pictures)
    return [{"image": base64.b64encode(file).decode()} for file in files]


def classes(ways, shots, size=SMALL):
    return [{"name": uuid.uuid4().hex[:8], "examples": images(shots, size, index)} for index in range(ways)]


def episode(server, ways=5, shots=5, queries=75, size=SMALL):
    return server.request(
        "episodes", {"classes": classes(ways, shots, size), "queries": images(queries, size)}
    )


@functools.cache
def _saved(server):
    return server.save(classes(5, 5))


def predictions(server, requests, queries):
    route, fields = _saved(server)
    return [(route, fields | {"queries": images(queries)}) for _ in range(requests)]


@dataclass(frozen=True)
class Case:
    title: str
    requests: Callable  # from a server to its (route, body) pairs for one round
    images_each: int
    servers: tuple[str, ...] = (*OURS, "litserve")
    clients: int = 1
    rounds: int = 3
    repeated: bool = False  # the requests are sent once before they are timed


CASES = {
    "cold": Case(
        "Cold episode, small images", lambda s: [episode(s)], 100, (*OURS, "fast", "litserve", "plain")
    ),
    "cached": Case(
        "The same episode again (cached)", lambda s: [episode(s)] * 20, 100, OURS, rounds=1, repeated=True
    ),
    "photos": Case("Cold episode, 12 MP photos", lambda s: [episode(s, size=PHOTO)], 100, rounds=2),
    "known": Case("Known support, 15 new queries", lambda s: predictions(s, 2, 15), 15),
    "clients": Case("32 clients, one image each", lambda s: predictions(s, 64, 1), 1, clients=32, rounds=2),
    "augment": Case(
        "/augment, 5-way 5-shot",
        lambda s: [s.request("augment", {"classes": classes(5, 5), "count": 30})],
        25,
    ),
    "wide": Case("100-way 10-shot, 100 queries", lambda s: [episode(s, 100, 10, 100)], 1100, rounds=1),
    "embed": Case(
        "Embedding by SigLIP 2 alone",
        lambda s: [s.request("embed", {"images": images(32), "backbone": "siglip2-base"})],
        32,
        (*OURS, "infinity"),
        rounds=2,
    ),
    "memory": Case(
        "4 clients, 12 MP episodes",
        lambda s: [episode(s, size=PHOTO) for _ in range(4)],
        100,
        ("embedded",),
        clients=4,
        rounds=1,
    ),
}
