"""What each experiment compares. Its first trial is the one that the others are paired with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import get_args

from models.choices import HeadName, Method
from models.episode import Options
from models.evaluation import baselines
from models.evaluation.choices import Experiment
from models.evaluation.episodes import Episodes
from models.evaluation.scoring import Dataset, Predictor, by_pipeline
from models.options import LITERAL
from models.research import paper

COUNTS = (1, 5, 10, 20, 30, 40, 50)
LAMBDAS = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
DC_PUBLISHED_COUNT = 750
SUPPORT_ONLY = Options(method="none", classifier="logistic")


@dataclass(frozen=True)
class Trial:
    """A solver, and the episodes that it gets: always the same classes and queries, but not examples."""

    name: str
    solve: Predictor
    episodes: Episodes
    value: float | None = None


@dataclass(frozen=True)
class Comparison:
    """What the user asked for. `spare` is `episodes` with further examples, for `real-shots`."""

    dataset: Dataset
    episodes: Episodes
    spare: Episodes
    options: Options

    def trial(self, name: str, options: Options, value: float | None = None) -> Trial:
        """The pipeline on the episodes."""
        return Trial(name, by_pipeline(options), self.episodes, value)

    def logistic(self, method: Method) -> Options:
        """A method under the paper's classifier."""
        return replace(self.options, method=method, classifier="logistic")

    def variant(self, name: str, changes: dict[str, object], value: float | None = None) -> Trial:
        """`stda-paper` with some settings changed."""
        settings = self.options.paper.model_copy(update=changes)
        return self.trial(name, replace(self.logistic("stda-paper"), paper=settings), value)


def _alone(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial(comparison.options.method, comparison.options)


def _baselines(comparison: Comparison) -> Iterator[Trial]:
    options, episodes, shots = comparison.options, comparison.episodes, comparison.episodes.shots
    yield from _alone(comparison)
    if shots.min() < shots.max():
        fewest = int(shots.min())
        trial = comparison.trial(f"{options.method}, every class at {fewest}", options)
        yield replace(trial, episodes=episodes.with_at_most(fewest))
    if options.transductive:
        yield comparison.trial(f"{options.method}, inductive", replace(options, transductive=False))
    if options.method != "none" and shots.all():
        yield comparison.trial("none", replace(options, method="none"))
    if comparison.dataset.names is not None:
        yield Trial("names only", by_pipeline(Options()), episodes.with_at_most(0))
    if shots.all():
        yield Trial("class mean", baselines.class_mean, episodes)
        yield Trial("logistic regression", baselines.logistic_regression, episodes)


def _augment(comparison: Comparison) -> Iterator[Trial]:
    yield Trial("support only", baselines.logistic_regression, comparison.episodes)
    yield Trial(
        "support and synthetic", baselines.logistic_on_augmented(comparison.options), comparison.episodes
    )


def _count(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("support only", SUPPORT_ONLY)
    methods: tuple[Method, ...] = ("stda", "stda-paper", "dc")
    for method in methods:
        for count in COUNTS:
            yield comparison.trial(method, replace(comparison.logistic(method), count=count), count)


def _real_shots(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("support only", SUPPORT_ONLY)
    k_shot = int(comparison.episodes.shots.max())
    counts = [count for count in COUNTS if k_shot + count <= comparison.spare.shots.max()]
    for count in counts:
        yield Trial("real", by_pipeline(SUPPORT_ONLY), comparison.spare.with_at_most(k_shot + count), count)
    for count in counts:
        options = replace(comparison.logistic(comparison.options.method), count=count)
        yield comparison.trial(options.method, options, count)


def _lambdas(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("support only", SUPPORT_ONLY)
    for term in ("encoder", "transformation", "decoder"):
        for weight in LAMBDAS:
            yield comparison.variant(term, {term: weight}, weight)


def _ablations(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("support only", SUPPORT_ONLY)
    yield comparison.variant("stda-paper", {})
    yield comparison.variant("no encoder reconstruction", {"encoder_reconstruction": False})
    yield comparison.variant("no decoder reconstruction", {"decoder_reconstruction": False})
    yield comparison.variant(
        "no reconstruction", {"encoder_reconstruction": False, "decoder_reconstruction": False}
    )
    yield comparison.variant("no compactness", {"compactness": 0.0})
    yield comparison.variant("non-linear", {"non_linear": True})
    yield comparison.variant("literal start and schedule", LITERAL.model_dump(exclude_unset=True))
    yield comparison.trial(
        "untransformed borrowing", replace(comparison.logistic("stda-paper"), generate=paper.untransformed)
    )


def _classifiers(comparison: Comparison) -> Iterator[Trial]:
    for method in reversed(get_args(Method)):
        for classifier in get_args(HeadName):
            options = replace(comparison.options, method=method, classifier=classifier)
            yield comparison.trial(f"{method}, {classifier}", options)


def _transduction(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("inductive", replace(comparison.options, transductive=False))
    yield comparison.trial("mixture", replace(comparison.options, transductive=True, transduction="mixture"))
    yield comparison.trial("kmeans", replace(comparison.options, transductive=True, transduction="kmeans"))


def _time(comparison: Comparison) -> Iterator[Trial]:
    yield comparison.trial("stda, kernel", replace(comparison.options, method="stda", classifier="kernel"))
    yield comparison.trial("stda, logistic", comparison.logistic("stda"))
    yield comparison.variant("stda-paper, logistic", {})
    yield comparison.trial("dc, logistic", comparison.logistic("dc"))
    yield comparison.trial(
        f"dc with {DC_PUBLISHED_COUNT} a class, logistic",
        replace(comparison.logistic("dc"), count=DC_PUBLISHED_COUNT),
    )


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
