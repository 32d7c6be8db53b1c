"""Offer ten times what one worker can answer, and watch the refusals, /healthz and memory.

python -m benchmarks.scaling.overload
"""

import argparse
import asyncio
import json
import time
from collections import defaultdict
from typing import Any

import httpx
import numpy as np

from benchmarks.scaling.traffic import new_episode, resident_mb, scratch_server
from tests.servers import KEY, Server

OVERLOAD = 10


def capacity(server: Server) -> float:
    """Requests a second."""
    with server.client() as client:
        seconds = [client.post("/episodes", json=new_episode(5, 5)).elapsed.total_seconds() for _ in range(5)]
    return 1 / float(np.median(seconds))


async def flood(server: Server, rate: float, seconds: float) -> tuple[dict[str, list[float]], list[Any]]:
    """Milliseconds for each outcome, and memory at each quarter of the time."""
    times: dict[str, list[float]] = defaultdict(list)
    memory = []
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    headers = {"Authorization": f"Bearer {KEY}"}

    async def send(method: str, route: str, body: Any = None) -> None:
        response = await client.request(method, route, json=body)
        times[f"{route} {response.status_code}"].append(1000 * response.elapsed.total_seconds())

    async with (
        httpx.AsyncClient(base_url=server.url, headers=headers, limits=limits, timeout=600) as client,
        asyncio.TaskGroup() as tasks,
    ):
        started, total = time.monotonic(), round(rate * seconds)
        for number in range(1, total + 1):
            await asyncio.sleep(started + number / rate - time.monotonic())
            tasks.create_task(send("POST", "/episodes", new_episode(5, 5)))
            if number % 5 == 0:
                tasks.create_task(send("GET", "/healthz"))
            if number % (total // 4) == 0:
                memory.append(resident_mb(server))
    return times, memory


def run(server: Server, seconds: float) -> dict[str, Any]:
    rate = OVERLOAD * capacity(server)
    times, memory = asyncio.run(flood(server, rate, seconds))
    outcomes = {
        outcome: {
            "count": len(ms),
            "median ms": round(np.median(ms), 1),
            "p99 ms": round(np.quantile(ms, 0.99), 1),
        }
        for outcome, ms in sorted(times.items())
    }
    return {"offered a second": round(rate, 1), "outcomes": outcomes, "resident MB at each quarter": memory}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    with scratch_server() as running:
        print(json.dumps(run(running, parser.parse_args().seconds), indent=2))
