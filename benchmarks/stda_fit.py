"""STDA's closed form against the paper's 100-step loop: one 5-way fit and classification from features.

python benchmarks/stda_fit.py BASE_SET FEATURES.npz

Both run one episode at a time, in turns, on the same episodes, with the base set already fitted.
"""

import argparse
import statistics
import time
from contextlib import closing
from pathlib import Path

from models import pipeline
from models.data.feature_files import read_features
from models.episode import Options
from models.evaluation.episodes import Protocol, sample_episodes
from models.evaluation.scoring import Dataset
from models.options import LITERAL
from workers.catalog.spaces import name_vectors, resolve_space
from workers.engine.engine import Engine
from workers.schemas.items import ClassSpec
from workers.settings import SHARED, load_settings

CONTENDERS = {
    "closed form": Options(),
    "100-step loop": Options(method="stda-paper", classifier="logistic", paper=LITERAL),
}


def load(base_set: str, features: Path) -> Dataset:
    rows = read_features(features)
    with closing(Engine.with_disk_cache(load_settings())) as engine:
        space = resolve_space(engine, SHARED, None, base_set)
        names = name_vectors(engine, SHARED, space, [ClassSpec(name=name) for name in rows.class_names])
    return Dataset(
        rows=rows, names=names.vectors, named=names.named, base=space.base, text_slice=space.text_slice
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_set")
    parser.add_argument("features", type=Path)
    parser.add_argument("--shots", type=int, default=1)
    parser.add_argument("--episodes", type=int, default=30)
    given = parser.parse_args()
    dataset = load(given.base_set, given.features)
    protocol = Protocol(shots=(given.shots,), episodes=given.episodes + 1)
    batch, queries = dataset.batch(sample_episodes(dataset.rows.labels, dataset.rows.class_names, protocol))
    times_ms: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for index in range(protocol.episodes):
        for name, options in CONTENDERS.items():
            started = time.perf_counter()
            pipeline.classify(batch.pick((index,)), queries[index], options)
            times_ms[name].append(1000 * (time.perf_counter() - started))
    # The first episode pays for imports.
    medians = {name: statistics.median(times[1:]) for name, times in times_ms.items()}
    for name, median in medians.items():
        print(f"{name:14} {median:9.2f} ms (median of {given.episodes})")
    print(f"The closed form is {medians['100-step loop'] / medians['closed form']:.0f} times as fast.")


if __name__ == "__main__":
    main()
