"""STDA's closed form against the paper's 100-step loop: one 5-way fit and classification from features.

python benchmarks/stda_fit.py BASE_SET FEATURES.npz

Both run one episode at a time, in turns, on the same episodes, with the base set already fitted.
"""

import argparse
import statistics
import time
from pathlib import Path

from models import pipeline
from models.evaluation.episodes import Protocol
from models.evaluation.scoring import Dataset
from models.options import LITERAL, Options
from service.cli.console import local_context
from workers.schemas.evaluate import EvaluateRequest
from workers.tasks.evaluate import load_dataset

CONTENDERS = {
    "closed form": Options(),
    "100-step loop": Options(method="stda-paper", classifier="logistic", paper=LITERAL),
}


def load(base_set: str, features: Path) -> Dataset:
    with local_context() as context:
        return load_dataset(context, EvaluateRequest(data=str(features), base_set=base_set))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_set")
    parser.add_argument("features", type=Path)
    parser.add_argument("--shots", type=int, default=1)
    parser.add_argument("--episodes", type=int, default=30)
    given = parser.parse_args()
    dataset = load(given.base_set, given.features)
    protocol = Protocol(shots=(given.shots,), episodes=given.episodes + 1)
    batch, queries = dataset.batch(dataset.sample(protocol))
    times_ms: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for index in range(protocol.episodes):
        for name, options in CONTENDERS.items():
            started = time.perf_counter()
            pipeline.fit(batch.pick((index,)), options).predict(queries[index])
            times_ms[name].append(1000 * (time.perf_counter() - started))
    # The first episode pays for imports.
    medians = {name: statistics.median(times[1:]) for name, times in times_ms.items()}
    for name, median in medians.items():
        print(f"{name:14} {median:9.2f} ms (median of {given.episodes})")
    print(f"The closed form is {medians['100-step loop'] / medians['closed form']:.0f} times as fast.")


if __name__ == "__main__":
    main()
