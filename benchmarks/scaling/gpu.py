"""A Celery worker answers /episodes and /augment on CUDA, and again after its child is killed.

    python -m benchmarks.scaling.gpu

A worker that cannot use its device refuses to start, so a pass cannot have come from the CPU.
"""

import argparse

from benchmarks.scaling.traffic import scratch_server
from models.backbones.records import DEFAULT_BACKBONE
from tests.photos import QUERY_LABELS, episode, labels
from tests.servers import Server


def check_answers(server: Server) -> None:
    server.redis.client.delete("", *server.redis.client.keys("fewsight:cache:*"))
    with server.client() as client:
        assert labels(client.post("/episodes", json=episode())) == QUERY_LABELS
        made = client.post("/augment", json=episode(count=4)).raise_for_status().json()
    assert {len(spec["features"]) for spec in made["classes"]} == {4}


def run(server: Server) -> None:
    check_answers(server)
    server.workers[0].children()[0].kill()
    check_answers(server)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    with scratch_server(device=device, backbone=DEFAULT_BACKBONE) as running:
        run(running)
    print(f"The worker answered on {device}, before and after its child was killed.")
