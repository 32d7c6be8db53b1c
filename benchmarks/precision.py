"""What the default precision costs in accuracy, against fp32, paired on the same episodes.

python -m benchmarks.precision FOLDER:WAYS...

Each FOLDER holds class folders. Features are cached under FEWSIGHT_HOME/precision, apart for each precision.
"""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from models.data.feature_files import LabelledFeatures
from models.data.folders import class_folders
from models.episode import Options
from models.evaluation.episodes import Protocol, sample_episodes
from models.evaluation.intervals import interval
from models.evaluation.scoring import Dataset, by_pipeline, score
from models.semantics.names import phrase
from workers.catalog.spaces import resolve_space
from workers.engine.engine import Engine
from workers.settings import SHARED, Settings


def read(folder: Path, precision: str) -> Dataset:
    classes = class_folders(folder)
    settings = Settings(home=Settings().home / "precision" / precision, precision=precision)
    with closing(Engine.with_disk_cache(settings)) as engine:
        space = resolve_space(engine, SHARED, None, None)
        features = engine.embed_files(
            space.backbone, [path for paths in classes.values() for path in paths]
        ).features
        names = engine.text_vectors([phrase(name) for name in classes])
    labels = np.arange(len(classes)).repeat([len(paths) for paths in classes.values()])
    rows = LabelledFeatures(features, labels, tuple(classes))
    return Dataset(rows=rows, names=names, base=space.base, text_slice=space.text_slice)


def print_rows(title: str, exact: Dataset, quick: Dataset, ways: int) -> None:
    cosine = (exact.rows.features * quick.rows.features).sum(1).mean()
    mixed = [
        replace(exact, query_features=quick.rows.features),
        replace(quick, query_features=exact.rows.features),
    ]
    for shots in (1, 5):
        episodes = sample_episodes(
            exact.rows.labels, exact.rows.class_names, Protocol(n_way=ways, shots=(shots,))
        )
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
