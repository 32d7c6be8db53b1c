"""Fewsight beside its peers, over HTTP: python -m benchmarks.peers.compare [CASE...]

All the servers run at once, and take turns in each round. The first run installs the peers.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import orjson
import torch

from benchmarks.peers.cases import CASES, episode, images
from benchmarks.peers.contenders import started
from models.backbones.devices import has_bf16

PEERS = ("litserve", "plain", "infinity")


@dataclass
class Tally:
    rates: list = field(default_factory=list)  # images a second, for each round
    latencies: list = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def rate(self):
        return np.median(self.rates)


def send(server, requests, clients):
    """Returns each request's seconds, and the seconds for all."""
    bodies = [(route, orjson.dumps(body)) for route, body in requests]

    def post(request):
        began = time.perf_counter()
        response = client.post(request[0], content=request[1], headers={"Content-Type": "application/json"})
        assert response.is_success and b'"error":{' not in response.content, response.text[:500]
        return time.perf_counter() - began

    with httpx.Client(base_url=server.url, timeout=None) as client, ThreadPoolExecutor(clients) as pool:
        began = time.perf_counter()
        return list(pool.map(post, bodies)), time.perf_counter() - began


def measure(case, servers):
    tallies = {name: Tally() for name in case.servers}
    for _ in range(case.rounds):
        for name, tally in tallies.items():
            requests = case.requests(servers[name])
            if case.repeated:
                send(servers[name], requests[:1], 1)
            with servers[name].watching_memory() as peak:
                latencies, seconds = send(servers[name], requests, case.clients)
            tally.rates.append(case.images_each * len(requests) / seconds)
            tally.latencies += latencies
            tally.peak_bytes = max(tally.peak_bytes, peak[0])
    return tallies


def print_rows(case, tallies):
    best = max((tally.rate for name, tally in tallies.items() if name in PEERS), default=None)
    for row, (name, tally) in enumerate(tallies.items()):
        median, tail = np.percentile(tally.latencies, [50, 99]) * 1000
        ratio = f"{tally.rate / best:.2f}" if best else ""
        cells = [case.title * (row == 0), name, f"{tally.rate:,.1f}", ratio, f"{median:,.0f}", f"{tail:,.0f}"]
        print("|", " | ".join(cells), f"| {tally.peak_bytes / 1e9:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"Any of {', '.join(CASES)}; by default all.")
    cases = [CASES[name] for name in parser.parse_args().cases or CASES]
    precision = "bf16" if has_bf16(torch.device("cpu")) else "fp32"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = {}
        for name in dict.fromkeys(name for case in cases for name in case.servers):
            server = servers[name] = stack.enter_context(started(name, Path(folder, name), precision))
            warm_up = (
                server.request("embed", {"images": images(8)})
                if name == "infinity"
                else episode(server, 2, 2, 7)
            )
            send(server, [warm_up], 1)
        print("Seconds from start to ready:", ", ".join(f"{n} {s.start_s:.1f}" for n, s in servers.items()))
        print("\n| Case | Server | Images a second | To the best peer | Median ms | 99th ms | Peak GB |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for case in cases:
            print_rows(case, measure(case, servers))


if __name__ == "__main__":
    main()
