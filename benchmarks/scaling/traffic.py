"""What the scaling benchmarks share: scratch servers, and requests that no cache can answer."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.photos import item, noise
from tests.servers import Server

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextmanager
def scratch_server(mode: str = "distributed", **settings: Any) -> Iterator[Server]:
    """A server whose workers have one thread each."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), mode=mode, queues=["inference"], variables=ONE_THREAD, **settings) as server,
    ):
        yield server


def new_episode(ways: int, queries: int) -> dict[str, Any]:
    """A 1-shot episode of images that no server has seen."""

    def image() -> dict[str, str]:
        return item(noise(int.from_bytes(os.urandom(8)), 32))

    return {
        "classes": [{"name": f"class {number}", "examples": [image()]} for number in range(ways)],
        "queries": [image() for _ in range(queries)],
    }


def resident_mb(server: Server) -> dict[str, float]:
    groups = {
        "api": [server.process],
        "workers": [process for worker in server.workers for process in (worker.process, *worker.children())],
        "redis": [server.redis.process] if server.redis else [],
    }
    return {
        name: round(sum(process.memory_info().rss for process in processes) / 2**20, 1)
        for name, processes in groups.items()
    }
