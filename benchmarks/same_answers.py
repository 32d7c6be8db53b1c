"""Whether this checkout answers as another does, on seeded episodes across the methods and heads.

python -m benchmarks.same_answers OTHER_CHECKOUT CLASS_FOLDERS [--episodes 200]

Both servers get the same features, so only the pipeline can differ. Each episode also goes to /augment, and
every tenth is saved as a classifier, for its predictions and its report.
"""

import argparse
import tempfile
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from typing import get_args

import numpy as np

from models.choices import HeadName, Method
from models.data.folders import class_folders
from tests.photos import item
from tests.servers import Server

TOLERANCE = 1e-4
TRANSDUCTION = [{}, {"transductive": True}, {"transductive": True, "transduction": "kmeans"}]
BACKBONES = ("siglip2-base+dinov2-small", "dinov2-small")
IMAGES_A_CLASS, MOST_CLASSES = 12, 12


def embed(api, folder, backbone):
    def features(paths):
        body = {"images": [item(path.read_bytes()) for path in paths[:IMAGES_A_CLASS]], "backbone": backbone}
        return np.array(api.post("/embed", json=body).raise_for_status().json()["features"])

    return {name: features(paths) for name, paths in islice(class_folders(folder).items(), MOST_CLASSES)}


def draw(by_class, rng):
    """With unequal shots, classes without examples, meaningless names, and exact and near copies."""
    classes, queries = [], []
    for name in rng.choice(list(by_class), rng.choice([1, 2, 3, 5, 8]), replace=False).tolist():
        rows = rng.permutation(by_class[name])
        support = list(rows[3 : 3 + rng.choice([0, 1, 1, 2, 5, 9])])
        if support and rng.random() < 0.3:
            support += [support[0], support[-1] + 1e-3 * rng.normal(size=rows.shape[1])]
        name = name if rng.random() < 0.8 else f"c{len(classes)}"
        classes.append({"name": name, "examples": [{"features": row.tolist()} for row in support]})
        queries += [{"features": row.tolist()} for row in rows[:3]]
    return classes, queries


def answers(api, classes, queries, options, *, save):
    asked = {"queries": queries, "coverage": 0.8, "nearest": 2}
    yield "/episodes", api.post("/episodes", json={"classes": classes} | asked | options)
    yield "/augment", api.post("/augment", json={"classes": classes, "queries": queries} | options)
    if save:
        body = {"name": "a", "classes": classes, "backbone": options["backbone"]}
        path = api.post("/classifiers", json=body).raise_for_status().headers["location"]
        yield "predict", api.post(f"{path}/predict", json=asked | {"nearest": 0})
        yield "report", api.get(f"{path}/report")


def difference(ours, theirs):
    """The largest between their numbers, or infinity if anything else differs. Times and ids are skipped."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        skipped = {"timings_ms", "id", "class_id"} if "class_id" in ours else {"timings_ms"}
        return max((difference(ours[key], theirs[key]) for key in ours.keys() - skipped), default=0)
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return max(map(difference, ours, theirs), default=0)
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs)
    return 0 if ours == theirs else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--episodes", type=int, default=200)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    if not (given.other / "models").is_dir():  # both servers would run this checkout
        parser.error(f"{given.other} is not a checkout of Fewsight")
    choices = cycle(product(TRANSDUCTION, get_args(Method), get_args(HeadName)))
    counts, largest = Counter(), Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "ours")) as ours,
        Server(Path(folder, "theirs"), variables={"PYTHONPATH": str(given.other.resolve())}) as theirs,
        ours.client() as our_api,
        theirs.client() as their_api,
    ):
        data = {backbone: embed(our_api, given.data, backbone) for backbone in BACKBONES}
        for seed in range(given.episodes):
            transduction, method, head = next(choices) if seed % 4 else ({}, "stda", "kernel")
            backbone = str(rng.choice(BACKBONES))
            options = transduction | {
                "method": method,
                "classifier": head,
                "backbone": backbone,
                "seed": seed,
            }
            episode = *draw(data[backbone], rng), options
            both = (answers(api, *episode, save=seed % 10 == 0) for api in (our_api, their_api))
            for (route, first), (_, second) in zip(*both, strict=True):
                found = difference(first.raise_for_status().json(), second.raise_for_status().json())
                counts[route], largest[route] = counts[route] + 1, max(largest[route], found)
                if found > TOLERANCE:
                    print(f"{route} differs by {found:.1e} with {options}")
    for route, count in counts.items():
        print(f"{route}: {count} answers, largest difference {largest[route]:.1e}")
    raise SystemExit(max(largest.values()) > TOLERANCE)


if __name__ == "__main__":
    main()
