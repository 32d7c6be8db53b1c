"""What each experiment compares. Its first trial is the one that the others are paired with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import get_args

from models.choices import HeadName, Method, Transduction
from models.evaluation import baselines
from models.evaluation.choices import Experiment
from models.evaluation.episodes import Episodes
from models.evaluation.scoring import Dataset, Predictor, by_pipeline
from models.options import LITERAL, Options

COUNTS = (1, 5, 10, 20, 30, 40, 50)
LAMBDAS = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
DC_PUBLISHED_COUNT = 750
SUPPORT_ONLY = by_pipeline(Options(method="none", classifier="logistic"))


@dataclass(frozen=True)
class Trial:
    """A predictor, and its episodes: the same classes and queries in every trial, but not examples."""

    name: str
    predict: Predictor
    episodes: Episodes
    value: float | None = None


@dataclass(frozen=True)
class Comparison:
    """What the user asked for. `spare` is `episodes` with further examples, for `real-shots`."""

    dataset: Dataset
    episodes: Episodes
    spare: Episodes
    options: Options

    def trial(self, name: str, value: float | None = None, **changes: object) -> Trial:
        """The pipeline on the episodes, with some options changed."""
        return Trial(name, by_pipeline(self.options.changed(**changes)), self.episodes, value)

    def paper_trial(self, name: str, value: float | None = None, **changes: object) -> Trial:
        """`stda-paper` under the paper's classifier, with some of its settings changed."""
        paper = dict(self.options.paper) | changes
        return self.trial(name, value, method="stda-paper", classifier="logistic", paper=paper)

    def support_only(self) -> Trial:
        return Trial("support only", SUPPORT_ONLY, self.episodes)


def _alone(given: Comparison) -> Iterator[Trial]:
    yield given.trial(given.options.method)


def _baselines(given: Comparison) -> Iterator[Trial]:
    method, episodes, shots = given.options.method, given.episodes, given.episodes.shots
    yield given.trial(method)
    if (fewest := int(shots.min())) < shots.max():
        balanced = episodes.with_at_most(fewest)
        yield replace(given.trial(f"{method}, every class at {fewest}"), episodes=balanced)
    if given.options.transductive:
        yield given.trial(f"{method}, inductive", transductive=False)
    if method != "none" and shots.all():
        yield given.trial("none", method="none")
    if given.dataset.whole.names is not None:
        yield Trial("names only", by_pipeline(Options()), episodes.with_at_most(0))
    if shots.all():
        yield Trial("class mean", baselines.class_mean, episodes)
        yield Trial("logistic regression", baselines.logistic_regression, episodes)


def _augment(given: Comparison) -> Iterator[Trial]:
    yield Trial("support only", baselines.logistic_regression, given.episodes)
    augmented = partial(baselines.logistic_on_augmented, given.options)
    yield Trial("support and synthetic", augmented, given.episodes)


def _count(given: Comparison) -> Iterator[Trial]:
    yield given.support_only()
    for method, count in product(("stda", "stda-paper", "dc"), COUNTS):
        yield given.trial(method, count, method=method, classifier="logistic", count=count)


def _real_shots(given: Comparison) -> Iterator[Trial]:
    yield given.support_only()
    k_shot = int(given.episodes.shots.max())
    counts = [count for count in COUNTS if k_shot + count <= given.spare.shots.max()]
    for count in counts:
        yield Trial("real", SUPPORT_ONLY, given.spare.with_at_most(k_shot + count), count)
    for count in counts:
        yield given.trial(given.options.method, count, classifier="logistic", count=count)


def _lambdas(given: Comparison) -> Iterator[Trial]:
    yield given.support_only()
    for term, weight in product(("encoder", "transformation", "decoder"), LAMBDAS):
        yield given.paper_trial(term, weight, **{term: weight})


def _ablations(given: Comparison) -> Iterator[Trial]:
    yield given.support_only()
    yield given.paper_trial("stda-paper")
    yield given.paper_trial("no encoder reconstruction", encoder_reconstruction=False)
    yield given.paper_trial("no decoder reconstruction", decoder_reconstruction=False)
    yield given.paper_trial("no reconstruction", encoder_reconstruction=False, decoder_reconstruction=False)
    yield given.paper_trial("no compactness", compactness=0.0)
    yield given.paper_trial("non-linear", non_linear=True)
    yield given.paper_trial("literal start and schedule", **LITERAL.model_dump(exclude_unset=True))
    options = given.options.changed(method="stda-paper", classifier="logistic")
    yield Trial(
        "untransformed borrowing", partial(baselines.untransformed_borrowing, options), given.episodes
    )


def _classifiers(given: Comparison) -> Iterator[Trial]:
    for method, classifier in product(reversed(get_args(Method)), get_args(HeadName)):
        yield given.trial(f"{method}, {classifier}", method=method, classifier=classifier)


def _transduction(given: Comparison) -> Iterator[Trial]:
    yield given.trial("inductive", transductive=False)
    for kind in get_args(Transduction):
        yield given.trial(kind, transductive=True, transduction=kind)


def _time(given: Comparison) -> Iterator[Trial]:
    yield given.trial("stda, kernel", method="stda", classifier="kernel")
    for method in ("stda", "stda-paper", "dc"):
        yield given.trial(f"{method}, logistic", method=method, classifier="logistic")
    name = f"dc with {DC_PUBLISHED_COUNT} a class, logistic"
    yield given.trial(name, method="dc", classifier="logistic", count=DC_PUBLISHED_COUNT)


TRIALS: dict[Experiment, Callable[[Comparison], Iterator[Trial]]] = {
    "baselines": _baselines,
    "alone": _alone,
    "augment": _augment,
    "count": _count,
    "real-shots": _real_shots,
    "lambdas": _lambdas,
    "ablations": _ablations,
    "classifiers": _classifiers,
    "transduction": _transduction,
    "time": _time,
    "tsne": _alone,
}
