"""Mixed requests from many clients, while workers are killed and Redis is restarted, frozen and flushed.

Every request has an answer of its own, so one that reached the wrong client would show. Clients send a
request again after a retryable error. The run fails on any wrong answer, any other error, any request that
outlasts its deadline, and any accepted asynchronous job that does not succeed.

    python -m benchmarks.scaling.chaos
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.scaling.traffic import ONE_THREAD
from tests.photos import item, noise
from tests.servers import KEY, OTHER_KEY, Redis, Server, wait_until

DEADLINE_S = 120
IMAGES = [item(noise(seed)) for seed in range(48)]

Check = Callable[[dict[str, Any]], bool]


class Clients:
    def __init__(self, server: Server, stack: ExitStack) -> None:
        self._clients = [stack.enter_context(server.client(key)) for key in (KEY, OTHER_KEY)]
        for client in self._clients:
            client.timeout = httpx.Timeout(DEADLINE_S + 10)
        self._features = np.array(self._clients[0].post("/embed", json={"images": IMAGES}).json()["features"])
        self._lock = threading.Lock()
        self.counts: Counter[str] = Counter()
        self.slowest_s = 0.0

    def ask(self, number: int) -> None:
        choice = random.Random(number)
        client = choice.choice(self._clients)
        route, body, is_right = choice.choice([self._embed, self._episode, self._augment])(number, choice)
        headers = {"Prefer": "respond-async"} if choice.random() < 0.3 else {}
        if choice.random() < 0.2:
            headers["Idempotency-Key"] = str(number)
        response = self._persist(lambda: client.post(route, json=body, headers=headers))
        if response.status_code == 202:
            job = wait_until(lambda: self._ended(client, response), "an accepted job", DEADLINE_S + 10)
            assert job["state"] == "succeeded", job
            self._count("asynchronous jobs completed")
            self._count("of those, run again after a death", job["attempts"] > 1)
        answer = job["result"] if response.status_code == 202 else response.json()
        assert is_right(answer), f"Request {number} got a wrong answer"
        self._count("right answers")

    def _persist(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        give_up = time.monotonic() + DEADLINE_S
        while time.monotonic() < give_up:
            response = send()
            self.slowest_s = max(self.slowest_s, response.elapsed.total_seconds())
            if response.is_success:
                return response
            assert response.status_code in (429, 503) and "retry-after" in response.headers, response.text
            self._count(f"retryable: {response.json()['code']}")
            time.sleep(0.5)
        raise AssertionError("The service did not recover")

    def _ended(self, client: httpx.Client, accepted: httpx.Response) -> dict[str, Any] | None:
        time.sleep(0.2)
        job = self._persist(lambda: client.get(accepted.headers["location"])).json()
        return None if job["state"] in ("queued", "running") else job

    def _count(self, what: str, amount: int = 1) -> None:
        with self._lock:
            self.counts[what] += amount

    def _embed(self, number: int, choice: random.Random) -> tuple[str, dict[str, Any], Check]:
        rows = choice.sample(range(len(IMAGES)), 3)

        def is_right(answer: dict[str, Any]) -> bool:
            return (np.array(answer["features"]) @ self._features.T).argmax(1).tolist() == rows

        return "/embed", {"images": [IMAGES[row] for row in rows]}, is_right

    def _episode(self, number: int, choice: random.Random) -> tuple[str, dict[str, Any], Check]:
        """The query is one class's example. Another is unreadable, and must fail alone."""
        classes, best = self._classes(number, choice), choice.randrange(3)
        queries = [classes[best]["examples"][0] | {"id": str(number)}, item(b"not an image")]

        def is_right(answer: dict[str, Any]) -> bool:
            good, bad = answer["predictions"]
            return (good["id"], good["label"], bad["label"]) == (str(number), classes[best]["name"], None)

        return "/episodes", {"classes": classes, "queries": queries, "method": "none"}, is_right

    def _augment(self, number: int, choice: random.Random) -> tuple[str, dict[str, Any], Check]:
        classes = self._classes(number, choice)

        def is_right(answer: dict[str, Any]) -> bool:
            made = [(spec["name"], len(spec["features"])) for spec in answer["classes"]]
            return made == [(spec["name"], 2) for spec in classes]

        return "/augment", {"classes": classes, "count": 2, "method": "dc"}, is_right

    def _classes(self, number: int, choice: random.Random) -> list[dict[str, Any]]:
        images = choice.sample(IMAGES, 3)
        return [{"name": f"{number}-{index}", "examples": [image]} for index, image in enumerate(images)]


def faults(server: Server, cache: Redis, frozen_s: float) -> list[Callable[[], None]]:
    """Only what Docker's restart policy would do is done to help."""

    def kill_child() -> None:
        server.workers[0].children()[0].kill()

    def kill_worker() -> None:
        server.workers[1].kill()
        server.workers[1].start()

    def restart_redis() -> None:
        server.redis.stop()
        time.sleep(1)
        server.redis.start()

    def freeze_redis() -> None:
        server.redis.process.suspend()
        time.sleep(frozen_s)
        server.redis.process.resume()

    def kill_cache() -> None:
        cache.kill()
        time.sleep(1)
        cache.start()

    return [kill_child, cache.client.flushall, kill_worker, restart_redis, freeze_redis, kill_cache]


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[Server, Redis]]:
    with (
        Redis(
            folder / "cache", "--save", "", "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"
        ) as cache,
        Server(
            folder,
            mode="distributed",
            queues=["inference"] * 2,
            variables=ONE_THREAD,
            cache_url=cache.url,
            deadline_s=DEADLINE_S,
        ) as server,
    ):
        yield server, cache


def run(folder: Path, *, requests: int, clients: int, rounds: int, frozen_s: float) -> dict[str, Any]:
    with cluster(folder) as (server, cache), ExitStack() as stack:
        threads = ThreadPoolExecutor(clients)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        clients, schedule = Clients(server, stack), faults(server, cache, frozen_s) * rounds
        for fault, numbers in zip(schedule, np.array_split(range(requests), len(schedule)), strict=True):
            server.wait_for_workers(2)
            asked = [threads.submit(clients.ask, int(number)) for number in numbers]
            asked[len(asked) // 5].result()  # strike while the rest are under way
            fault()
            for each in asked:
                each.result()
        server.wait_for_workers(2)
        wait_until(lambda: not server.metric("fewsight_jobs_running"), "the workers to go idle")
        return {"faults": len(schedule), **clients.counts, "slowest response, s": round(clients.slowest_s, 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=2, help="of all six faults")
    parser.add_argument("--frozen-s", type=float, default=12)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(run(Path(scratch), **vars(parser.parse_args())), indent=2))
