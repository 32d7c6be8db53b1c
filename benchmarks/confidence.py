"""Calibration, unknown detection, prediction sets and the search for wrong labels, on the default backbone.

    python benchmarks/confidence.py DATA...                      with the shipped priors
    python benchmarks/confidence.py DATA... --tune-on OTHER...   with priors fitted on other data

DATA is a folder of class folders, or an .npz of features. Figures are in %, with 95% intervals over episodes.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from models import pipeline
from models.confidence.priors import DEFAULT, Priors
from models.confidence.report import leave_one_out
from models.episode import Episode
from models.evaluation.episodes import Protocol
from models.evaluation.report import interval
from models.evaluation.scoring import Dataset
from models.options import Options
from models.vectors import Floats, Integers, unit
from service.cli.console import local_context
from workers.schemas.evaluate import EvaluateRequest
from workers.tasks.evaluate import load_dataset

QUERIES, UNSEEN_CLASSES, BINS = 10, 5, 15
RATE, COVERAGE, FLIPPED = 0.05, 0.9, 0.1
# Scores divided by their noise, and nothing else: where the data says nothing, tuning stays here.
PLAIN_SHARPNESS, PULL = np.array([0.5, -0.5, 0, 0, 0, 1, 0, 0]), 0.002


@dataclass(frozen=True)
class Trial:
    episode: Episode
    queries: Floats
    labels: Integers
    unseen: Floats  # images of other classes of the same data


def load(path: Path, backbone: str | None) -> Dataset:
    with local_context() as context:
        name = backbone or context.engine.settings.backbone
        return load_dataset(context, EvaluateRequest(data=str(path), backbone=name))[1]


def with_names(data: Dataset, names: Floats | None) -> Dataset:
    return replace(data, whole=replace(data.whole, names=names))


def trials(data: Dataset, n_way: int, k_shot: int, count: int) -> Iterator[Trial]:
    """With fewer classes than `n_way`, all of them."""
    total = min(n_way + UNSEEN_CLASSES, len(data.class_names))
    n_way = min(n_way, total)
    protocol = Protocol(n_way=total, shots=(k_shot,), queries=QUERIES, episodes=count)
    drawn = data.sample(protocol)
    for index in range(count):
        batch, (queries,) = data.batch(drawn[index : index + 1])
        whole, rows, asked = batch.pick((0,)), n_way * k_shot, n_way * QUERIES
        episode = whole.select(np.arange(rows), whole.labels[:rows], np.arange(n_way))
        yield Trial(episode, queries[:asked], drawn.query_labels[index, :asked], queries[asked:])


def fitted(episode: Episode, priors: Priors) -> pipeline.Model:
    return pipeline.fit(episode, Options(), priors=priors)


def flagged_rows(model: pipeline.Model) -> list[int]:
    names = list(map(str, range(model.episode.n_way)))
    report = leave_one_out(model.episode, model.head, model.calibration().temperature, names)
    return [row for row, *_ in report.mislabelled]


def calibration_error(confidence: Floats, right: Floats) -> float:
    """The expected calibration error of the best class, over equal-width bins."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(bins))


def mean(values: list[float], scale: float = 100) -> str:
    if not values:
        return "-"
    found = interval(scale * np.array(values))
    return f"{found.mean:.{1 if scale > 1 else 2}f} ±{found.half_width or 0:.{1 if scale > 1 else 2}f}"


def score(cases: Iterator[Trial], priors: Priors, options: Options) -> list[str]:
    confidence, right, rejected, caught, auroc, covered, sizes = ([] for _ in range(7))
    for trial in cases:
        model = pipeline.fit(trial.episode, options, priors=priors)
        answer = model.predict(trial.queries)
        rows, best = np.arange(len(trial.labels)), answer.labels
        probabilities, sets = answer.probabilities, answer.sets(COVERAGE)
        confidence.append(probabilities.max(axis=1))
        right.append(best == trial.labels)
        covered.append(sets[rows, trial.labels].mean())
        sizes.append(sets.sum(axis=1).mean())
        known, unseen = answer.familiarity, model.calibration().familiarity(trial.unseen)
        rejected.append((known < RATE).mean())
        if len(unseen):
            caught.append((unseen < RATE).mean())
            auroc.append(roc_auc_score(np.arange(len(rows) + len(unseen)) < len(rows), np.r_[known, unseen]))
    error = calibration_error(np.concatenate(confidence), np.concatenate(right))
    accuracy = mean([each.mean() for each in right])
    return [
        accuracy,
        f"{error:.3f}",
        mean(auroc),
        mean(rejected),
        mean(caught),
        mean(covered),
        mean(sizes, 1),
    ]


def find_flips(cases: Iterator[Trial], priors: Priors) -> list[str]:
    """Move a tenth of the examples to a random other class. Also count flags with no label wrong."""
    rng = np.random.default_rng(0)
    found, true, false = [], [], []
    for trial in cases:
        episode, labels = trial.episode, trial.episode.labels.copy()
        flipped = rng.choice(len(labels), round(FLIPPED * len(labels)), replace=False)
        labels[flipped] = (labels[flipped] + rng.integers(1, episode.n_way, len(flipped))) % episode.n_way
        flagged = flagged_rows(fitted(replace(episode, labels=labels), priors))
        found.append(np.isin(flipped, flagged).mean())
        true += [np.isin(flagged, flipped).mean()] if flagged else []
        false.append(len(flagged_rows(fitted(episode, priors))) / len(labels))
    return [mean(found), mean(true), mean(false)]


def tune(datasets: list[Dataset], count: int) -> Priors:
    priors = replace(DEFAULT, sharpness=_tune_sharpness(datasets, count))

    def familiarities(data: Dataset, n_way: int, k_shot: int, tried: Priors) -> Floats:
        """Of each episode's known queries, then its unseen ones."""
        cases = trials(data, n_way, k_shot, count // 2)
        return np.array(
            [fitted(t.episode, tried).predict(np.r_[t.queries, t.unseen]).familiarity for t in cases]
        )

    def separation(weight: float) -> float:
        found = [
            familiarities(d, 5, k, replace(priors, name_weight=weight)) for d in datasets for k in (1, 5)
        ]
        return np.mean([np.mean(f[:, : 5 * QUERIES, None] > f[:, None, 5 * QUERIES :]) for f in found])

    priors = replace(priors, name_weight=max((1.5, 2.0, 2.5, 3.0, 4.0), key=separation))
    # The lowest share that keeps every data set's one-shot false rejections within the rate asked for.
    for share in (0.7, 0.75, 0.8, 0.85, 0.9, 0.95):
        priors = replace(priors, within_share=share)
        if all((familiarities(d, 10, 1, priors)[:, : 10 * QUERIES] < RATE).mean() <= RATE for d in datasets):
            break
    return priors


def _tune_sharpness(datasets: list[Dataset], count: int) -> tuple[float, ...]:
    """Maximise the likelihood of the queries under the prior rule, with good, vague and no names."""
    groups = []
    for data in datasets:
        others = data.whole.base.names[
            np.random.default_rng(0).integers(len(data.whole.base.names), size=len(data.whole.names))
        ]
        vague = with_names(data, unit(data.whole.names + 2 * unit(others)))
        for variant in (data, vague, with_names(data, None)):
            for n_way, k_shot in ((n, k) for n in (5, 20) for k in (0, 1, 1, 2, 5)):
                parts = []
                for trial in trials(variant, n_way, k_shot, 2 * count // n_way):
                    model = fitted(trial.episode, DEFAULT)
                    scores = model.head.scores(trial.queries)
                    parts.append((model.calibration().temperature.covariates(scores), scores, trial.labels))
                covariates, scores, labels = (np.concatenate(each) for each in zip(*parts, strict=True))
                # Meaningless names without examples leave nothing to calibrate.
                if np.mean(scores.argmax(axis=1) == labels) > 2 / scores.shape[1]:
                    groups.append((covariates, scores, labels))

    def loss(coefficients: Floats) -> float:
        total = 0.0
        for covariates, scores, labels in groups:
            logits = np.exp(covariates @ coefficients)[:, None] * scores
            total -= log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()
        return total / len(groups) + PULL * np.square(coefficients - PLAIN_SHARPNESS).sum()

    return tuple(minimize(loss, PLAIN_SHARPNESS, method="L-BFGS-B").x.round(2).tolist())


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--tune-on", type=Path, nargs="+")
    parser.add_argument("--episodes", type=int, default=400, help="at 5 ways; fewer in proportion at more")
    parser.add_argument("--ways", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 5])
    parser.add_argument("--backbone")
    parser.add_argument("--no-names", action="store_true")
    parser.add_argument("--classifier", default="kernel")
    parser.add_argument("--transductive", action="store_true")
    given = parser.parse_args()
    priors = tune([load(path, given.backbone) for path in given.tune_on], 100) if given.tune_on else DEFAULT
    options = Options(classifier=given.classifier, transductive=given.transductive)
    datasets = {path.stem: load(path, given.backbone) for path in given.data}
    if given.no_names:
        datasets = {name: with_names(data, None) for name, data in datasets.items()}
    cases = [
        (name, data, n, 5 * given.episodes // max(n, 5))
        for name, data in datasets.items()
        for n in given.ways
    ]
    print(priors)
    columns = "Accuracy", "ECE", "AUROC", "Known rejected", "Unseen rejected", "Coverage", "Set size"
    print_row("Data", "Ways", "Shots", *columns)
    for name, data, n_way, count in cases:
        for k_shot in given.shots:
            print_row(name, n_way, k_shot, *score(trials(data, n_way, k_shot, count), priors, options))
    print_row("Data", "Ways", "Flips found", "Flags that are flips", "Flagged with no flips")
    for name, data, n_way, count in cases:
        if n_way > 1:
            print_row(name, n_way, *find_flips(trials(data, n_way, 10, count // 2), priors))


if __name__ == "__main__":
    main()
