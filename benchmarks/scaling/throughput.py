"""Images a second with one worker of one thread, then with two. Sixteen clients send uncached episodes.

python -m benchmarks.scaling.throughput
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.scaling.traffic import new_episode, scratch_server
from models.backbones.records import DEFAULT_BACKBONE
from tests.servers import Server

CLIENTS = 16
WAYS, QUERIES = 5, 3


def images_per_s(server: Server, requests: int) -> float:
    bodies = [new_episode(WAYS, QUERIES) for _ in range(requests)]
    with server.client() as client, ThreadPoolExecutor(CLIENTS) as threads:
        started = time.perf_counter()
        list(threads.map(lambda body: client.post("/episodes", json=body).raise_for_status(), bodies))
        return requests * (WAYS + QUERIES) / (time.perf_counter() - started)


def run(requests: int, backbone: str) -> dict[str, float]:
    rates = []
    with scratch_server(backbone=backbone) as server:
        for workers in (1, 2):
            if workers > len(server.workers):
                server.add_worker()
            server.wait_for_workers(workers)
            images_per_s(server, 2 * workers)  # the first pass at each batch size is slow
            rates.append(images_per_s(server, requests * workers))
    one, two = rates
    return {"one worker": round(one, 1), "two workers": round(two, 1), "ratio": round(two / one, 2)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=64, help="for each worker")
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
