"""The servers that are compared, each with the route and body that it takes for a job."""

import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.peers.environments import NO_TELEMETRY, peer_program, siglip_for_infinity
from tests.servers import Process, Server, free_port, wait_until

ASSEMBLED = Path(__file__).with_name("assembled.py")


class Contender:
    def __init__(self, url, processes, start_s):
        self.url, self.processes, self.start_s = url, processes, start_s

    @contextmanager
    def watching_memory(self):
        """Yields a list that ends up holding the peak of the resident bytes of all its processes."""
        family = [member for process in self.processes for member in (process.process, *process.children())]
        peak, done = [0], threading.Event()

        def watch():
            while not done.wait(0.1):
                with suppress(psutil.NoSuchProcess):
                    peak[0] = max(peak[0], sum(member.memory_info().rss for member in family))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield peak
        finally:
            done.set()
            watcher.join()


class Fewsight(Contender):
    def request(self, job, body):
        return f"/{job}", body

    def save(self, classes):
        """Returns the route and the extra fields for predictions by the saved classifier."""
        saved = httpx.post(f"{self.url}/classifiers", json={"name": "a", "classes": classes}, timeout=None)
        return f"/classifiers/{saved.raise_for_status().json()['id']}/predict", {}


class Assembled(Contender):
    def request(self, job, body):
        return "/predict", body

    def save(self, classes):
        httpx.post(
            f"{self.url}/predict", json={"save": "a", "classes": classes}, timeout=None
        ).raise_for_status()
        return "/predict", {"saved": "a"}


class Infinity(Contender):
    def request(self, job, body):
        images = [f"data:image/jpeg;base64,{item['image']}" for item in body["images"]]
        return "/embeddings", {"input": images, "modality": "image", "encoding_format": "base64"}


@contextmanager
def started(name, folder, peer_precision):
    folder.mkdir()
    if name in ("embedded", "distributed", "fast"):
        mode, backbone = ("embedded", name) if name == "fast" else (name, "")
        began = time.perf_counter()
        with Server(folder, mode=mode, queues=["inference"], api_keys="", backbone=backbone) as server:
            processes = [server, *server.workers, *([server.redis] if server.redis else [])]
            yield Fewsight(server.url, processes, time.perf_counter() - began)
        return
    port = free_port()
    if name == "infinity":
        command = [peer_program(name, "infinity_emb"), "v2", "--model-id", siglip_for_infinity()]
        command += ["--host", "127.0.0.1", "--port", port, "--device", "cpu", "--engine", "torch"]
        command += ["--batch-size", 8, "--no-model-warmup", "--no-bettertransformer"]
    elif name == "litserve":
        command = [peer_program(name), ASSEMBLED, name, port, peer_precision]
    else:
        command = [sys.executable, ASSEMBLED, name, port, "fp32"]
    url, began = f"http://127.0.0.1:{port}", time.perf_counter()
    with (
        Process(command, folder / "log", env=os.environ | NO_TELEMETRY, cwd=folder) as process,
        httpx.Client() as client,
    ):

        def healthy():
            process.check_alive()
            with suppress(httpx.TransportError):
                return client.get(f"{url}/health").is_success

        wait_until(healthy, name)
        yield (Infinity if name == "infinity" else Assembled)(url, [process], time.perf_counter() - began)
