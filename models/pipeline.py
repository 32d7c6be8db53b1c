"""The one pipeline: features and names in, probabilities or synthetic features out.

Every function is pure, and takes one episode or a batch (see `Episode`). The default path needs
only NumPy and SciPy: the other heads and methods are imported when they are asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Protocol

import numpy as np

from models.episode import Episode, Generator, Options
from models.errors import InvalidInput
from models.heads import kernel, ridge, updating
from models.synthetic import stda as synthetic
from models.synthetic import transduction
from models.vectors import Flags, Floats, Integers, class_means

GENERATOR_MODULES = {"stda-paper": "models.research.paper", "dc": "models.research.dc"}
# Synthetic rows that a head is trained on. With many classes, each gets fewer than `Options.count`.
MOST_SYNTHETIC = 3000


class Head(Protocol):
    """What `fit(features, labels, n_way, *, seed)` of each module in `models.heads` returns."""

    def predict_proba(self, queries: Floats, /) -> Floats:
        """Turn queries (q, d) into probabilities (q, n_way)."""


class Predictor(Protocol):
    def __call__(self, queries: Floats, projected: Floats | None = None, /) -> Floats:
        """Turn queries (..., q, d) into probabilities (..., q, n_way). See `KernelHead.scores`."""


@dataclass(frozen=True)
class Fitted:
    """A classifier.

    Attributes:
        name_used: Whether each class's name counted, (..., n_way).
        head: The kernel head, which every method fits to weigh the names.
        direct: Whether `predict_proba` is simply the head's.
    """

    predict_proba: Predictor
    name_used: Flags
    warnings: tuple[str, ...]
    head: kernel.KernelHead
    direct: bool


@dataclass(frozen=True)
class Result:
    """Probabilities (..., q, n_way), and whether each class's name counted (..., n_way)."""

    probabilities: Floats
    name_used: Flags
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Augmented:
    """Synthetic wire features (..., n_way, count, d) and their prototypes (..., n_way, d).

    `base_classes` (..., n_way) indexes the base set's `class_names`; it is -1 without a base set.
    """

    features: Floats
    prototypes: Floats
    base_classes: Integers
    name_used: Flags
    warnings: tuple[str, ...]


def classify(episode: Episode, queries: Floats, options: Options, projected: Floats | None = None) -> Result:
    """Classify unit queries (..., q, d). They affect each other only if `options.transductive`."""
    fitted = fit(episode, options, queries)
    return Result(fitted.predict_proba(queries, projected), fitted.name_used, fitted.warnings)


def fit(
    episode: Episode,
    options: Options,
    queries: Floats | None = None,
    *,
    solver: ridge.Solver = updating.solve,
) -> Fitted:
    """Fit a classifier. `queries` are needed, and looked at, only if `options.transductive`."""
    episode = _prepare(episode, options, queries)
    head = kernel.fit(episode, solver)
    closed_form = options.method in ("stda", "none") and options.generate is None
    by_kmeans = options.transductive and options.transduction == "kmeans"
    if episode.n_way == 1 or (options.classifier == "kernel" and closed_form and not by_kmeans):
        # The head takes the anchors as they are: features sampled around them would only add noise.
        predict = partial(transduction.assign, episode, head) if options.transductive else head.predict_proba
        warnings = _warnings(episode, head.name_used)
        return Fitted(predict, head.name_used, warnings, head, direct=not options.transductive)

    count = min(options.count, max(MOST_SYNTHETIC // episode.n_way, 1))
    made = _augment(episode, head, replace(options, count=count), queries)
    predictors = {
        index: _train(episode.pick(index), made.features[index], made.name_used[index], options)
        for index in np.ndindex(episode.batch_shape)
    }

    def predict_proba(batch: Floats, projected: Floats | None = None) -> Floats:
        answers = [predict(batch[index]) for index, predict in predictors.items()]
        return np.array(answers, dtype=np.float32).reshape(*batch.shape[:-1], episode.n_way)

    return Fitted(predict_proba, made.name_used, made.warnings, head, direct=False)


def augment(episode: Episode, options: Options, queries: Floats | None = None) -> Augmented:
    """Make `options.count` synthetic features for each class, in the wire space."""
    episode = _prepare(episode, options, queries)
    return _augment(episode, kernel.fit(episode), options, queries)


def _augment(
    episode: Episode, head: kernel.KernelHead, options: Options, queries: Floats | None
) -> Augmented:
    prototypes, name_used = synthetic.anchored_prototypes(episode, head), head.name_used
    if options.method == "stda-paper":
        # The paper's prototype is the support mean, and its loop trusts every name.
        seen, name_used = episode.shots > 0, episode.has_name
        prototypes[..., seen, :] = class_means(episode.support, episode.labels, episode.n_way)[..., seen, :]
    if options.transductive and queries is not None:
        prototypes = transduction.rectify(episode, head, prototypes, queries, options.transduction)
    elif _generator(options) is synthetic.generate:
        prototypes = synthetic.steadied(episode, prototypes)
    base_classes = synthetic.select_base_classes(episode, prototypes, name_used)
    generate = _generator(options)
    features = np.empty((*prototypes.shape[:-1], options.count, prototypes.shape[-1]), np.float32)
    for index in np.ndindex(episode.batch_shape):
        # Seeded afresh, so that an episode's place in a batch changes nothing.
        rng = np.random.default_rng(options.seed)
        features[index] = generate(
            episode.pick(index), prototypes[index], base_classes[index], options.count, rng
        )
    return Augmented(features, prototypes, base_classes, name_used, _warnings(episode, name_used))


def _prepare(episode: Episode, options: Options, queries: Floats | None) -> Episode:
    """Refuse what cannot be solved, and drop the names for the methods that ignore them."""
    if options.transductive and queries is None:
        raise InvalidInput("transductive needs queries. Send some, or set transductive to false.")
    if options.method in GENERATOR_MODULES and episode.base is None:
        raise InvalidInput(
            f"Method {options.method!r} needs a base set, and this backbone has none. "
            "Build one with `fewsight base-set build`, or use method 'stda'."
        )
    if options.method in ("none", "dc"):
        return replace(episode, names=None, named=None)
    return episode


def _generator(options: Options) -> Generator:
    if options.generate is not None:
        return options.generate
    if options.method in GENERATOR_MODULES:
        generate: Callable[..., Floats] = import_module(GENERATOR_MODULES[options.method]).generate
        return partial(generate, settings=options.paper) if options.method == "stda-paper" else generate
    return synthetic.generate


def _train(
    episode: Episode, generated: Floats, name_used: Flags, options: Options
) -> Callable[[Floats], Floats]:
    """Train the chosen head of one episode on its support and synthetic features."""
    if options.method == "none" and not options.transductive and options.generate is None:
        generated = generated[:, :0]
    taught = np.flatnonzero((episode.shots > 0) | name_used)
    transform: Callable[[Floats], Floats] = np.asarray
    if options.method == "dc":
        transform = import_module(GENERATOR_MODULES["dc"]).transform
    features = transform(np.concatenate([episode.support, *generated[taught]]))
    labels = np.searchsorted(taught, np.concatenate([episode.labels, taught.repeat(generated.shape[1])]))
    head: Head
    if len(taught) == 0:
        return kernel.fit(episode).predict_proba
    if options.classifier == "kernel" or len(taught) == 1:
        base = None if options.method == "dc" else episode.base
        head = kernel.fit(Episode(support=features, labels=labels, n_way=len(taught), base=base))
    else:
        module = import_module(f"models.heads.{options.classifier}")
        head = module.fit(features, labels, len(taught), seed=options.seed)

    def predict_proba(queries: Floats) -> Floats:
        probabilities = np.zeros((len(queries), episode.n_way), dtype=np.float32)
        if len(queries):
            probabilities[:, taught] = head.predict_proba(transform(queries))
        return probabilities

    return predict_proba


def _warnings(episode: Episode, name_used: Flags) -> tuple[str, ...]:
    """A rejected name needs no warning: codes are normal names, and `name_used` reports it."""
    untaught = (episode.shots == 0) & ~name_used
    count = int(untaught.sum(axis=-1).max())
    if not count:
        return ()
    return (
        f"{count} of the {episode.n_way} classes can never be predicted, having no examples and no name in "
        "use. Add examples, or use method 'stda' with a name that the name encoder knows.",
    )
