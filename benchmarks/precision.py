"""What the default precision costs in accuracy, against fp32, paired on the same episodes.

python -m benchmarks.precision FOLDER:WAYS...

Each FOLDER holds class folders. Features are cached under FEWSIGHT_HOME/precision, apart for each precision.
"""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from models.evaluation.episodes import Protocol
from models.evaluation.report import interval
from models.evaluation.scoring import Dataset, by_pipeline, score
from models.options import Options
from workers.engine.engine import Engine
from workers.schemas.evaluate import EvaluateRequest
from workers.settings import Settings
from workers.tasks.context import Context
from workers.tasks.evaluate import load_dataset


def read(folder: Path, precision: str) -> Dataset:
    settings = Settings(home=Settings().home / "precision" / precision, precision=precision)
    with closing(Engine.with_disk_cache(settings)) as engine:
        return load_dataset(Context(engine=engine, confined=False), EvaluateRequest(data=str(folder)))[1]


def print_rows(title: str, exact: Dataset, quick: Dataset, ways: int) -> None:
    cosine = (exact.whole.support * quick.whole.support).sum(1).mean()
    mixed = [
        replace(exact, query_features=quick.whole.support),
        replace(quick, query_features=exact.whole.support),
    ]
    for shots in (1, 5):
        episodes = exact.sample(Protocol(n_way=ways, shots=(shots,)))
        first, *others = (
            100 * score(dataset, episodes, by_pipeline(Options())).correct.mean(1)
            for dataset in (exact, quick, *mixed)
        )
        figures = [interval(first), *(interval(other - first) for other in others)]
        cells = " | ".join(f"{figure.mean:.2f} ±{figure.half_width:.2f}" for figure in figures)
        print(f"| {title}, {ways}-way {shots}-shot | {cosine:.4f} | {cells} |", flush=True)


if __name__ == "__main__":
    print("| Data | Mean cosine | fp32 | Default | Default for queries only | For examples only |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, _, count in (argument.rpartition(":") for argument in sys.argv[1:]):
        print_rows(Path(name).name, read(Path(name), "fp32"), read(Path(name), "auto"), int(count))
