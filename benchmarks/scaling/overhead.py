"""What Redis and Celery add to a cached 5-way 1-shot episode with 15 queries. The two modes take turns.

python -m benchmarks.scaling.overhead
"""

import argparse
import json

import numpy as np

from benchmarks.scaling.traffic import new_episode, scratch_server
from models.backbones.records import DEFAULT_BACKBONE


def run(requests: int, backbone: str) -> dict[str, float]:
    body = new_episode(5, 15)
    with (
        scratch_server("embedded", backbone=backbone) as embedded,
        scratch_server("distributed", backbone=backbone) as distributed,
        embedded.client() as near,
        distributed.client() as far,
    ):
        seconds = [
            [
                client.post("/episodes", json=body).raise_for_status().elapsed.total_seconds()
                for client in (near, far)
            ]
            for _ in range(1 + requests)
        ]
    near_ms, far_ms = (1000 * np.median(seconds[1:], axis=0)).round(2)
    return {
        "embedded, median ms": near_ms,
        "distributed, median ms": far_ms,
        "added ms": round(far_ms - near_ms, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
