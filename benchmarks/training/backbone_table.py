"""Pretrain a backbone, then score it on the test classes: nearest class mean, and STDA's table.

python -m benchmarks.training.backbone_table DATA [--recipe rfs] [--minutes 3] [--names glove]

The STDA rows are the paper's: logistic regression on the support alone, and with synthetic features,
inductive and transductive. The base set is made of the training classes.
"""

import argparse
from contextlib import closing

import numpy as np
import torch

from benchmarks.training.runs import EPISODES, Bench, lasting, parser, print_header, print_row
from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.evaluation.episodes import Protocol
from models.evaluation.experiments import run_experiment
from models.evaluation.report import interval
from models.evaluation.scoring import Dataset
from models.options import Options
from models.training.data.feed import Feed
from models.training.loop import Trainer
from models.training.objectives.base import embed_all
from models.training.recipes.reading import read_recipe
from models.training.recipes.schema import PretrainRecipe
from models.training.validation import held_out_episodes, validate
from models.vectors import Floats, unit
from workers.catalog.name_encoders import GLOVE, SIGLIP2, configured_glove, encode_names
from workers.engine.engine import Engine
from workers.schemas.items import ClassSpec
from workers.settings import SHARED, load_settings
from workers.tasks.training import base_set_of

SHOTS = (1, 5)
STDA_ROWS = {
    "Support only": Options(method="none", classifier="logistic"),
    "STDA, inductive": Options(classifier="logistic"),
    "STDA, transductive": Options(classifier="logistic", transductive=True),
}


def name_vectors(encoder: str, class_names: tuple[str, ...]) -> Floats:
    with closing(Engine.with_disk_cache(load_settings())) as engine:
        identity = configured_glove(engine.settings).identity if encoder == GLOVE else encoder
        vectors = encode_names(engine, SHARED, identity, [ClassSpec(name=name) for name in class_names])
    if unknown := [name for name, vector in zip(class_names, vectors, strict=True) if vector is None]:
        raise SystemExit(f"GloVe knows no word of {unknown}. Use --names {SIGLIP2}.")
    return np.array(vectors)


def table(given: argparse.Namespace, trainer: Trainer, test: Feed, base: BaseSet, names: Floats) -> None:
    images = test.images
    print_header("5-way, test classes", *(f"{shots}-shot" for shots in SHOTS))
    episodes = (held_out_episodes(images, shots, given.episodes) for shots in SHOTS)
    scores = (validate(trainer.objective, trainer.train_feed, test, part) for part in episodes)
    print_row("Nearest class mean", *map(interval, scores))
    with torch.no_grad():
        features = unit(embed_all(test, trainer.objective.pooled).cpu().numpy())
    whole = Episode(support=features, labels=images.labels, n_way=len(names), names=names, base=base)
    dataset = Dataset(whole, images.class_names)
    for title, options in STDA_ROWS.items():
        protocols = (Protocol(shots=(shots,), episodes=given.episodes) for shots in SHOTS)
        reports = (run_experiment("alone", dataset, protocol, options) for protocol in protocols)
        print_row(title, *(report.rows[0].accuracy for report in reports))


def main() -> None:
    options = parser(__doc__, "rfs")
    options.add_argument("--minutes", type=float, help="set the epochs so that the steps take this long")
    options.add_argument("--names", choices=[SIGLIP2, GLOVE], default=SIGLIP2)
    options.add_argument("--episodes", type=int, default=EPISODES)
    given = options.parse_args()
    recipe = read_recipe(PretrainRecipe, given.recipe, given.set)
    bench = Bench.open(given, recipe)
    if not bench.test.class_names:
        raise SystemExit("The data has no test classes.")
    base_names, names = (name_vectors(given.names, part.class_names) for part in (bench.train, bench.test))
    images_a_second, epoch_s = bench.speed(recipe)
    trainer = bench.trained(lasting(recipe, given.minutes, epoch_s) if given.minutes else recipe)
    print(
        f"{recipe.network} on {trainer.device.type}, {bench.compute.dtype}: {images_a_second:,.0f} images "
        f"a second. {len(trainer.state.history)} epochs took {trainer.state.seconds:.0f} s with compiling "
        f"and validation. {given.episodes} episodes, {given.names} names.\n"
    )
    base = base_set_of(trainer, base_names, "benchmark")
    table(given, trainer, Feed.fitting(bench.test, trainer.device), base, names)


if __name__ == "__main__":
    main()
