"""Each route, command and client call at a usual size and at ten times that, with the features cached.

python -m benchmarks.routes [--mode distributed]

The backbone's cost is the same for each image, so this shows everything else. Each call is made twice,
and the second is timed.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from fewsight_client import Client

from benchmarks.client_rate import write_photos
from tests.photos import item
from tests.servers import BIN, Server, environment

SHOTS = 5  # and as many queries a class
WAYS = (10, 100)
OPTIONS = [
    {"transductive": True},
    {"coverage": 0.9, "nearest": 3},
    *({"classifier": name} for name in ("logistic", "svm", "knn", "prototype", "linear")),
    *({"method": name} for name in ("stda-paper", "dc")),
]


def lay_out(folder, ways):
    """Returns the examples' paths by class, and the queries'."""
    (folder / "queries").mkdir(parents=True)
    photos = write_photos(folder / "queries", 2 * SHOTS * ways)
    classes = {}
    for number in range(ways):
        (target := folder / "examples" / f"kind {number}").mkdir(parents=True)
        classes[target.name] = [photos.pop().rename(target / f"{shot}.jpg") for shot in range(SHOTS)]
    return classes, photos


def route_calls(api, paths, query_paths):
    def call(method, route, **arguments):
        request = api.build_request(method, route, **arguments)
        request.read()
        return lambda: api.send(request).raise_for_status()

    post = partial(call, "POST")
    queries = [item(path.read_bytes()) for path in query_paths]
    classes = [{"name": name, "examples": [item(p.read_bytes()) for p in row]} for name, row in paths.items()]
    episode = {"classes": classes, "queries": queries}
    files = [(f"support[{name}]", (p.name, p.read_bytes())) for name, row in paths.items() for p in row]
    files += [("query", (path.name, path.read_bytes())) for path in query_paths]
    yield "`/episodes`", post("/episodes", json=episode)
    yield "... multipart", post("/episodes", files=files)
    for options in OPTIONS:
        yield (
            f"... {', '.join(f'{k} {v}' for k, v in options.items())}",
            post("/episodes", json=episode | options),
        )
    yield "`/augment`", post("/augment", json={"classes": classes})
    yield "... as .npz", post("/augment", json={"classes": classes}, headers={"Accept": "application/x-npz"})
    yield "`/embed`", post("/embed", json={"images": queries})
    yield "`/cache`", post("/cache", json={"images": queries})
    yield "Save a classifier", (create := post("/classifiers", json={"name": "a", "classes": classes}))
    saved = f"/classifiers/{create().json()['id']}"
    yield "... predict", post(f"{saved}/predict", json={"queries": queries})
    yield "... predict one image", post(f"{saved}/predict", json={"queries": queries[:1]})
    yield "... add an example", post(f"{saved}/classes/kind 0/examples", json={"examples": queries[:1]})
    yield "... report", call("GET", f"{saved}/report")
    yield "... export", (export := call("GET", f"{saved}/export"))
    yield "... import", post("/classifiers/import", content=export().content)


def calls(server, api, client, folder, ways):
    def command(*arguments):
        options = {"cwd": folder, "env": environment(server.home, backbone=""), "capture_output": True}
        return partial(subprocess.run, [BIN / "fewsight", *arguments], check=True, **options)

    classes, queries = lay_out(folder, ways)
    yield from route_calls(api, classes, queries)
    yield "Client: `classify`", partial(client.classify, classes, queries)
    yield "Client: `augment`", partial(client.augment, classes)
    yield "Client: `embed`", partial(client.embed, queries)
    yield "`fewsight --help`", command("--help")
    yield "`fewsight classify`", command("classify", "examples", "queries")
    yield "`fewsight evaluate`", command("evaluate", "examples")
    yield "`fewsight base-set build`", command("base-set", "build", "mine", "examples")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "distributed"], default="embedded")
    mode, ms = parser.parse_args().mode, {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), mode=mode, queues=["inference"], api_keys="", backbone="") as server,
        server.client(None) as api,
        Client(server.url, progress=False) as client,
    ):
        for ways in WAYS:
            for title, call in calls(server, api, client, Path(folder, str(ways)), ways):
                call()
                began = time.perf_counter()
                call()
                ms.setdefault(title, []).append(1000 * (time.perf_counter() - began))
    print("| Call |", " | ".join(f"{ways} classes, ms" for ways in WAYS), "| Ratio |\n|---|--:|--:|--:|")
    for title, (usual, large) in ms.items():
        print(f"| {title} | {usual:,.0f} | {large:,.0f} | {large / usual:.1f} |")


if __name__ == "__main__":
    main()
