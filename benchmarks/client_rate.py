"""New photos a second through the client and a server, against the engine alone on the same files.

python -m benchmarks.client_rate

The engine only embeds; the client also uploads, and gets each photo classified. They take turns, each round
under a new API key, so no photo is in a cache. Processor time is given too, as it suffers less from other
work on the machine.
"""

import argparse
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from fewsight_client import Client
from PIL import Image

from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE
from tests.photos import SUPPORT
from tests.servers import Server
from workers.engine.engine import Engine
from workers.settings import Settings
from workers.uploads import FileImages

PHOTO_SIZE = (640, 480)
WARM_UP_PHOTOS = 16


def write_photos(folder: Path, count: int) -> list[Path]:
    """JPEGs that all differ: random crops of the sample photos."""
    sources = [Image.open(io.BytesIO(data)) for data in SUPPORT.values()]
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, margins in enumerate(np.random.default_rng(0).uniform(0, 100, (count, 4))):
        source = sources[number % len(sources)]
        box = (margins[0], margins[1], source.width - margins[2], source.height - margins[3])
        source.resize(PHOTO_SIZE, box=box).save(paths[number], quality=90)
    return paths


def timed(server: Server, work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time in this process and the server's together."""

    def processor_s() -> float:
        roots = [part for part in (server, server.redis, *server.workers) if part]
        processes = [process for root in roots for process in (root.process, *root.children())]
        return time.process_time() + sum(sum(process.cpu_times()[:2]) for process in processes)

    clock, processor = time.perf_counter(), processor_s()
    work()
    return time.perf_counter() - clock, processor_s() - processor


def one_round(engine: Engine, server: Server, key: str, paths: list[Path]) -> dict[str, float]:
    def embed() -> None:
        files = FileImages()
        digests = list(map(files.add, paths))
        assert not engine.embed(BUILT_IN[DEFAULT_BACKBONE], digests, files.read, owner=key).errors

    def classify() -> None:
        assert None not in client.classify(SUPPORT, paths).labels

    with Client(server.url, api_key=key, progress=False) as client:
        alone, served, again = timed(server, embed), timed(server, classify), timed(server, classify)
    return {
        "engine, photos a second": len(paths) / alone[0],
        "client, photos a second": len(paths) / served[0],
        "client's rate over the engine's": alone[0] / served[0],
        "the same by processor time": alone[1] / served[1],
        "client on photos sent before, a second": len(paths) / again[0],
    }


def run(queries: int, rounds: int, backbone: str, mode: str) -> dict[str, float]:
    """The median of each figure over the rounds."""
    warm_up, *keys = (f"benchmark-key-{number}" for number in range(1 + rounds))
    settings = {"backbone": backbone, "api_keys": ",".join([warm_up, *keys])}
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), mode=mode, queues=["inference"], **settings) as server,
        closing(Engine(Settings(backbone=backbone))) as engine,
    ):
        paths = write_photos(Path(folder), queries)
        one_round(engine, server, warm_up, paths[:WARM_UP_PHOTOS])
        results = [one_round(engine, server, key, paths) for key in keys]
    return {name: round(statistics.median(result[name] for result in results), 3) for name in results[0]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--mode", choices=["embedded", "distributed"], default="embedded")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
