"""Classification from features beside easyfsl, on the same episodes.

    python -m benchmarks.peers.from_features TRAIN.npz TEST.npz

TRAIN.npz is the base set. easyfsl gets features centred on its mean and normalised, and so does the
evaluator's class mean, which is then SimpleShot's own rule.
"""

import os
import sys
import time
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.environments import peer_program
from models.base_sets.base_set import BaseSet
from models.data.feature_files import read_features
from models.episode import Episode
from models.evaluation.baselines import class_mean
from models.evaluation.episodes import Protocol
from models.evaluation.report import interval
from models.evaluation.scoring import Dataset, by_pipeline, score
from models.options import Options
from models.semantics.names import phrase
from models.vectors import unit
from workers.engine.engine import Engine
from workers.settings import Settings


def load(train_path, test_path):
    train, test = read_features(Path(train_path)), read_features(Path(test_path))
    with closing(Engine(Settings())) as engine:
        known, novel = (
            engine.text_vectors([phrase(name) for name in rows.class_names]) for rows in (train, test)
        )
    labels, vectors = (
        np.array(train.class_names)[train.labels],
        dict(zip(train.class_names, known, strict=True)),
    )
    base = BaseSet.build(train.features, labels, vectors, space="benchmark", name_encoder="siglip2")
    whole = Episode(support=test.features, labels=test.labels, n_way=len(novel), names=novel, base=base)
    return Dataset(whole, test.class_names), train.features.mean(0)


def by_easyfsl(model, dataset, episodes):
    features, labels = torch.from_numpy(dataset.whole.support), torch.from_numpy(episodes.support_labels)
    correct = []
    for support, queries, truth in zip(
        episodes.support, episodes.queries, episodes.query_labels, strict=True
    ):
        with torch.no_grad():
            model.process_support_set(features[support], labels)
            correct.append(model(features[queries]).argmax(1).numpy() == truth)
    return np.array(correct)


def timed(run, *arguments):
    began = time.perf_counter()
    return run(*arguments), time.perf_counter() - began


def main():
    from easyfsl.methods import TIM, SimpleShot

    dataset, mean = load(*sys.argv[1:])
    centred = replace(
        dataset, whole=replace(dataset.whole, support=unit(dataset.whole.support - mean), names=None)
    )
    print("| Episodes | Against | Its accuracy | Ours | Paired difference | Its ms each | Ours | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for peer, count, title, data, solve in (
        (TIM, 300, "Transductive STDA", dataset, by_pipeline(Options(transductive=True))),
        (SimpleShot, 10_000, "STDA", dataset, by_pipeline(Options())),
        (SimpleShot, 10_000, "Class mean", centred, class_mean),
    ):
        for shots in (1, 5):
            protocol = Protocol(n_way=5, shots=(shots,), episodes=count)
            episodes = dataset.sample(protocol)
            model = peer(feature_centering=torch.from_numpy(mean), feature_normalization=2)
            theirs, their_s = timed(by_easyfsl, model, dataset, episodes)
            outcome, our_s = timed(score, replace(data), episodes, solve)  # a copy has no cache
            theirs, ours = 100 * theirs.mean(1), 100 * outcome.correct.mean(1)
            cells = [
                f"{value.mean:.2f} ±{value.half_width:.2f}"
                for value in map(interval, (theirs, ours, ours - theirs))
            ]
            cells += [
                f"{1000 * their_s / count:.2f}",
                f"{1000 * our_s / count:.2f}",
                f"{their_s / our_s:.1f}",
            ]
            print(f"| {title}, {count:,} at {shots}-shot | {peer.__name__} |", " | ".join(cells), "|")


if __name__ == "__main__":
    if find_spec("easyfsl") is None:
        python = peer_program("easyfsl")
        os.execv(python, [python, "-m", __spec__.name, *sys.argv[1:]])
    main()
