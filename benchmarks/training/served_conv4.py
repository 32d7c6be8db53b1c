"""Train Conv-4 through POST /jobs, then classify the test classes through /episodes on the same server.

python -m benchmarks.training.served_conv4 DATA

DATA holds train, val and test folders of class folders. The untrained network comes from the same job at a
learning rate of nearly zero: random filters, with the statistics of its norms fitted to the data.
"""

import argparse
import base64
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks.training.runs import print_header, print_row
from models.data.folders import class_folders
from models.evaluation.episodes import Protocol, sample_episodes
from models.evaluation.report import interval
from tests.servers import Server

RECIPES = {
    "untrained": {"preset": "conv4", "learning_rate": 1e-12, "epochs": 1, "steps_per_epoch": 50},
    "trained": {"preset": "conv4"},
}
TEST_IMAGES = 100


def accuracies(api: httpx.Client, backbone: str, method: str, test: Path, count: int) -> np.ndarray:
    classes = {name: paths[:TEST_IMAGES] for name, paths in class_folders(test).items()}
    names = list(classes)
    labels = np.repeat(np.arange(len(names)), [len(paths) for paths in classes.values()])
    items = [
        {"image": base64.b64encode(path.read_bytes()).decode()} for row in classes.values() for path in row
    ]
    episodes, scores = sample_episodes(labels, names, Protocol(episodes=count)), []
    for chosen, support, queries in zip(episodes.classes, episodes.support, episodes.queries, strict=True):
        body = {
            "classes": [
                {"name": names[c], "examples": [items[row]]} for c, row in zip(chosen, support, strict=True)
            ],
            "queries": [items[row] for row in queries],
            "backbone": backbone,
            "method": method,
        }
        predictions = api.post("/episodes", json=body).raise_for_status().json()["predictions"]
        scores.append(
            np.mean([p["label"] == names[c] for p, c in zip(predictions, labels[queries], strict=True)])
        )
    return 100 * np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--episodes", type=int, default=600)
    given = parser.parse_args()
    data = given.data.resolve()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), datasets=data.parent) as server,
        server.client() as api,
    ):
        print(f"5-way 1-shot, {given.episodes} episodes of {TEST_IMAGES} images a test class\n")
        print_header("Conv-4", "The job's seconds", 'method "none"', 'method "stda"')
        for name, recipe in RECIPES.items():
            started = time.monotonic()
            request = {"kind": "pretrain", "name": name, "data": data.name, "recipe": recipe}
            location = api.post("/jobs", json=request).raise_for_status().headers["location"]
            while (job := api.get(location).json())["state"] in ("queued", "running"):
                time.sleep(1)
            if job["state"] != "succeeded":
                raise SystemExit(job["error"])
            seconds = round(time.monotonic() - started)
            scores = (
                accuracies(api, name, method, data / "test", given.episodes) for method in ("none", "stda")
            )
            print_row(name, seconds, *map(interval, scores))


if __name__ == "__main__":
    main()
