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
from models.confidence.calibration import Calibration, calibrate, recalibrate
from models.confidence.priors import DEFAULT, Priors
from models.confidence.report import report
from models.episode import Episode, Options
from models.evaluation.episodes import Protocol, sample_episodes
from models.evaluation.intervals import interval
from models.evaluation.scoring import Dataset
from models.heads import kernel
from models.vectors import Floats, Integers, unit
from service.cli.console import local_context
from workers.catalog.spaces import name_vectors, resolve_space
from workers.schemas.base_set import DataRequest
from workers.schemas.items import ClassSpec
from workers.settings import SHARED
from workers.tasks.labelled_data import DataReader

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
        space = resolve_space(context.engine, SHARED, backbone, None)
        rows, _ = DataReader(context, confined=False).read(DataRequest(data=str(path)), space)
        names = name_vectors(context.engine, SHARED, space, [ClassSpec(name=n) for n in rows.class_names])
    return Dataset(rows=rows, names=names.vectors, base=space.base, text_slice=space.text_slice)


def trials(data: Dataset, n_way: int, k_shot: int, count: int) -> Iterator[Trial]:
    """With fewer classes than `n_way`, all of them."""
    total = min(n_way + UNSEEN_CLASSES, len(data.rows.class_names))
    n_way = min(n_way, total)
    protocol = Protocol(n_way=total, shots=(k_shot,), queries=QUERIES, episodes=count)
    drawn = sample_episodes(data.rows.labels, data.rows.class_names, protocol)
    for index in range(count):
        batch, (queries,) = data.batch(drawn[index : index + 1])
        whole, rows, asked = batch.pick((0,)), n_way * k_shot, n_way * QUERIES
        names = None if whole.names is None else whole.names[:n_way]
        episode = replace(
            whole,
            support=whole.support[:rows],
            labels=whole.labels[:rows],
            n_way=n_way,
            names=names,
            named=None,
        )
        yield Trial(episode, queries[:asked], drawn.query_labels[index, :asked], queries[asked:])


def calibrated(episode: Episode, priors: Priors) -> Calibration:
    return calibrate(episode, kernel.fit(episode), priors)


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
        fitted = pipeline.fit(trial.episode, options, trial.queries)
        calibration = calibrate(trial.episode, fitted.head, priors)
        probabilities = calibrated = calibration.probabilities(trial.queries)
        if not fitted.direct:
            probabilities = fitted.predict_proba(trial.queries)
            probabilities = probabilities if options.transductive else recalibrate(probabilities, calibrated)
        rows, best = np.arange(len(trial.labels)), probabilities.argmax(axis=1)
        sets = calibration.sets(calibrated, COVERAGE)
        sets[rows, best] = True
        confidence.append(probabilities.max(axis=1))
        right.append(best == trial.labels)
        covered.append(sets[rows, trial.labels].mean())
        sizes.append(sets.sum(axis=1).mean())
        known, unseen = calibration.familiarity(trial.queries), calibration.familiarity(trial.unseen)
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
        flagged = [
            each.row for each in report(calibrated(replace(episode, labels=labels), priors)).mislabelled
        ]
        found.append(np.isin(flipped, flagged).mean())
        true += [np.isin(flagged, flipped).mean()] if flagged else []
        false.append(len(report(calibrated(episode, priors)).mislabelled) / len(labels))
    return [mean(found), mean(true), mean(false)]


def tune(datasets: list[Dataset], count: int) -> Priors:
    priors = replace(DEFAULT, sharpness=_tune_sharpness(datasets, count))

    def familiarities(data: Dataset, n_way: int, k_shot: int, tried: Priors) -> Floats:
        """Of each episode's known queries, then its unseen ones."""
        cases = trials(data, n_way, k_shot, count // 2)
        return np.array([calibrated(t.episode, tried).familiarity(np.r_[t.queries, t.unseen]) for t in cases])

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
        others = data.base.names[
            np.random.default_rng(0).integers(len(data.base.names), size=len(data.names))
        ]
        vague = replace(data, names=unit(data.names + 2 * unit(others)))
        for variant in (data, vague, replace(data, names=None)):
            for n_way, k_shot in ((n, k) for n in (5, 20) for k in (0, 1, 1, 2, 5)):
                parts = []
                for trial in trials(variant, n_way, k_shot, 2 * count // n_way):
                    calibration = calibrated(trial.episode, DEFAULT)
                    scores = calibration.head.scores(trial.queries)
                    parts.append((calibration.temperature.covariates(scores), scores, trial.labels))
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
        datasets = {name: replace(data, names=None) for name, data in datasets.items()}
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
