"""What each experiment compares. Its first trial is the one that the others are paired with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import get_args

from models.choices import Classifier, Method
from models.episode import Options
from models.evaluation import baselines
from models.evaluation.catalogue import Experiment
from models.evaluation.episodes import Episodes
from models.evaluation.scoring import Dataset, Solver, by_pipeline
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
    solve: Solver
    episodes: Episodes
    value: float | None = None


@dataclass(frozen=True)
class Setup:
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


def _alone(setup: Setup) -> Iterator[Trial]:
    yield setup.trial(setup.options.method, setup.options)


def _baselines(setup: Setup) -> Iterator[Trial]:
    options, episodes, shots = setup.options, setup.episodes, setup.episodes.shots
    yield from _alone(setup)
    if shots.min() < shots.max():
        fewest = int(shots.min())
        trial = setup.trial(f"{options.method}, every class at {fewest}", options)
        yield replace(trial, episodes=episodes.with_at_most(fewest))
    if options.transductive:
        yield setup.trial(f"{options.method}, inductive", replace(options, transductive=False))
    if options.method != "none" and shots.all():
        yield setup.trial("none", replace(options, method="none"))
    if setup.dataset.names is not None:
        yield Trial("names only", by_pipeline(Options()), episodes.with_at_most(0))
    if shots.all():
        yield Trial("class mean", baselines.class_mean, episodes)
        yield Trial("logistic regression", baselines.logistic_regression, episodes)


def _augment(setup: Setup) -> Iterator[Trial]:
    yield Trial("support only", baselines.logistic_regression, setup.episodes)
    yield Trial("support and synthetic", baselines.logistic_on_augmented(setup.options), setup.episodes)


def _count(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("support only", SUPPORT_ONLY)
    methods: tuple[Method, ...] = ("stda", "stda-paper", "dc")
    for method in methods:
        for count in COUNTS:
            yield setup.trial(method, replace(setup.logistic(method), count=count), count)


def _real_shots(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("support only", SUPPORT_ONLY)
    k_shot = int(setup.episodes.shots.max())
    counts = [count for count in COUNTS if k_shot + count <= setup.spare.shots.max()]
    for count in counts:
        yield Trial("real", by_pipeline(SUPPORT_ONLY), setup.spare.with_at_most(k_shot + count), count)
    for count in counts:
        options = replace(setup.logistic(setup.options.method), count=count)
        yield setup.trial(options.method, options, count)


def _lambdas(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("support only", SUPPORT_ONLY)
    for term in ("encoder", "transformation", "decoder"):
        for weight in LAMBDAS:
            yield setup.variant(term, {term: weight}, weight)


def _ablations(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("support only", SUPPORT_ONLY)
    yield setup.variant("stda-paper", {})
    yield setup.variant("no encoder reconstruction", {"encoder_reconstruction": False})
    yield setup.variant("no decoder reconstruction", {"decoder_reconstruction": False})
    yield setup.variant(
        "no reconstruction", {"encoder_reconstruction": False, "decoder_reconstruction": False}
    )
    yield setup.variant("no compactness", {"compactness": 0.0})
    yield setup.variant("non-linear", {"non_linear": True})
    yield setup.variant("literal start and schedule", LITERAL.model_dump(exclude_unset=True))
    yield setup.trial(
        "untransformed borrowing", replace(setup.logistic("stda-paper"), generate=paper.untransformed)
    )


def _classifiers(setup: Setup) -> Iterator[Trial]:
    for method in reversed(get_args(Method)):
        for classifier in get_args(Classifier):
            options = replace(setup.options, method=method, classifier=classifier)
            yield setup.trial(f"{method}, {classifier}", options)


def _transduction(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("inductive", replace(setup.options, transductive=False))
    yield setup.trial("mixture", replace(setup.options, transductive=True, transduction="mixture"))
    yield setup.trial("kmeans", replace(setup.options, transductive=True, transduction="kmeans"))


def _time(setup: Setup) -> Iterator[Trial]:
    yield setup.trial("stda, kernel", replace(setup.options, method="stda", classifier="kernel"))
    yield setup.trial("stda, logistic", setup.logistic("stda"))
    yield setup.variant("stda-paper, logistic", {})
    yield setup.trial("dc, logistic", setup.logistic("dc"))
    yield setup.trial(
        f"dc with {DC_PUBLISHED_COUNT} a class, logistic",
        replace(setup.logistic("dc"), count=DC_PUBLISHED_COUNT),
    )


TRIALS: dict[Experiment, Callable[[Setup], Iterator[Trial]]] = {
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
