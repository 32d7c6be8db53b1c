"""Send one episode of about a gigabyte in each mode, and watch the processes' memory.

python -m benchmarks.scaling.large_request
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image

from benchmarks.scaling.traffic import resident_mb, scratch_server
from tests.photos import saved

SIDE = 1830  # an uncompressed image of 10 MB


def form(images: int) -> Iterator[bytes]:
    for number in range(images):
        field = f"support[class {number}]" if number < 5 else "query"
        yield f'--cut\r\nContent-Disposition: form-data; name="{field}"; filename="{number}"\r\n\r\n'.encode()
        yield saved(Image.frombytes("RGB", (SIDE, SIDE), os.urandom(3 * SIDE**2)), "BMP") + b"\r\n"
    yield b"--cut--\r\n"


def run(mode: str, images: int) -> dict[str, Any]:
    headers = {"Content-Type": "multipart/form-data; boundary=cut"}
    with scratch_server(mode) as server, server.client() as client, ThreadPoolExecutor(1) as thread:
        before = peak = resident_mb(server)
        sent = thread.submit(client.post, "/episodes", content=form(images), headers=headers)
        while not sent.done():
            peak = {name: max(peak[name], now) for name, now in resident_mb(server).items()}
            time.sleep(0.05)
    response = sent.result().raise_for_status()
    assert sum(bool(each["label"]) for each in response.json()["predictions"]) == images - 5
    growth = {name: round(peak[name] - before[name]) for name in peak}
    return {"seconds": round(response.elapsed.total_seconds(), 1), "peak growth, MB": growth}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=108, help="of 10 MB each")
    count = parser.parse_args().images
    print(json.dumps({mode: run(mode, count) for mode in ("embedded", "distributed")}, indent=2))
