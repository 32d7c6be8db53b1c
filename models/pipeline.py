"""The pipeline: `fit` an episode and `predict` its queries, or `augment` it with synthetic features.

Every function is pure, and takes one episode or a batch (see `Episode`). The default options need only NumPy
and SciPy. Other methods and heads are in `models.research`, which is imported when one is asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.choices import IGNORE_NAMES, NEED_A_BASE_SET
from models.confidence.calibration import Calibration, calibrate, recalibrate
from models.confidence.priors import DEFAULT, Priors
from models.episode import Episode
from models.errors import InvalidInput
from models.heads import kernel, ridge, updating
from models.options import Options
from models.synthetic import stda, transduction
from models.synthetic.sampling import Augmented
from models.vectors import Doubles, Flags, Floats, Integers, best_labels, nearest_rows


def fit(
    episode: Episode, options: Options, *, solver: ridge.Solver = updating.solve, priors: Priors = DEFAULT
) -> "Model":
    """Fit the kernel head. With other options it still weighs the names and estimates the confidence."""
    episode = _for_method(episode, options)
    head = kernel.fit(episode, solver)

    @cache
    def calibration(*index: int) -> Calibration:
        one = episode.pick(index)
        return calibrate(one, kernel.fit(one, solver) if index else head, priors)

    model = Model(episode, options, head, head.name_used, calibration)
    if episode.n_way > 1 and _trains_on_synthetic(options):
        return _with_research_head(model)
    if options.transductive:
        return replace(model, other_head=partial(transduction.assign, episode, head))
    return model


@dataclass(frozen=True)
class Model:
    """A fitted classifier. Predicting does not change it.

    Attributes:
        name_used: Whether each class's name counts, (..., n_way).
        calibration: Of the episode, or of the one at an index of the batch. The first call computes it.
        other_head: Gives the probabilities of queries and their projection, in place of the kernel head.
    """

    episode: Episode
    options: Options
    head: kernel.KernelHead
    name_used: Flags
    calibration: Callable[..., Calibration]
    other_head: Callable[[Floats, Floats | None], Floats] | None = None

    def predict(self, queries: Floats, projected: Floats | None = None) -> "Predictions":
        """Answer unit queries (..., q, d), which affect each other only under transduction.

        A caller that already has their `ridge.project` passes it as `projected`.
        """
        return Predictions(self, queries, (self.other_head or self.head.scores)(queries, projected))


@dataclass(frozen=True)
class Predictions:
    """The answer to queries. Each part is computed when it is read, so labels alone cost no calibration."""

    model: Model
    queries: Floats
    scores: Floats  # (..., q, n_way): the kernel head's scores, or the other head's probabilities

    @property
    def labels(self) -> Integers:
        """The best class of each query, (..., q). Calibration never changes it."""
        return best_labels(self.scores)

    @property
    def probabilities(self) -> Floats:
        """(..., q, n_way). Transduction's are not calibrated: the kernel head would understate them."""
        if self.model.options.transductive:
            return self.scores
        calibrated = self._kernel_probabilities()
        return recalibrate(self.scores, calibrated) if self.model.other_head else calibrated

    @property
    def familiarity(self) -> Doubles:
        """The share of the known classes' images that look less familiar than each query, (..., q)."""
        return self._per_episode(lambda calibration: calibration.familiarity, self.queries)

    def sets(self, coverage: float) -> Flags:
        """Which classes are in each query's prediction set, (..., q, n_way). Its label always is."""
        # Only the kernel head has leave-one-out scores, so the sets are its own whatever the head.
        probabilities = self._kernel_probabilities()
        members = self._per_episode(lambda each: partial(each.sets, coverage=coverage), probabilities)
        np.put_along_axis(members, self.labels[..., None], True, axis=-1)
        return members

    def nearest(self, count: int) -> tuple[Integers, Floats]:
        """In a single episode, the support rows most like each query and their cosines, each (q, count)."""
        return nearest_rows(self.model.episode.support, self.queries, count)

    def _kernel_probabilities(self) -> Floats:
        scores = self.model.head.scores(self.queries) if self.model.other_head else self.scores
        return self._per_episode(lambda calibration: calibration.temperature, scores)

    def _per_episode(
        self, part: Callable[[Calibration], Callable[[Floats], Any]], rows: Floats
    ) -> NDArray[Any]:
        """Apply one part of each episode's calibration to that episode's rows."""
        shape = self.model.episode.batch_shape
        found = np.array([part(self.model.calibration(*index))(rows[index]) for index in np.ndindex(shape)])
        return found.reshape(*shape, *found.shape[1:])


def augment(episode: Episode, options: Options, queries: Floats | None = None) -> Augmented:
    """Make `options.count` synthetic features for each class, in the wire space."""
    if options.transductive and queries is None:
        raise InvalidInput("transductive needs queries. Send some, or set transductive to false.")
    episode = _for_method(episode, options)
    if options.method in ("stda", "none"):
        return stda.augment(episode, kernel.fit(episode), options, queries)
    from models.research.methods import METHODS

    return METHODS[options.method](episode, kernel.fit(episode), options, queries)


def _for_method(episode: Episode, options: Options) -> Episode:
    """Refuse an episode that the method cannot use, and remove the names if it ignores them."""
    if options.method in NEED_A_BASE_SET and episode.base is None:
        raise InvalidInput(
            f"Method {options.method!r} needs a base set, and this backbone has none. "
            "Build one with `fewsight base-set build`, or use method 'stda'."
        )
    return replace(episode, names=None, named=None) if options.method in IGNORE_NAMES else episode


def _trains_on_synthetic(options: Options) -> bool:
    """The kernel head uses STDA's anchors directly, as features sampled around them would only add noise."""
    by_kmeans = options.transductive and options.transduction == "kmeans"
    return options.classifier != "kernel" or options.method not in ("stda", "none") or by_kmeans


def _with_research_head(model: Model) -> Model:
    from models.research.methods import METHODS, predict_proba

    episode, options = model.episode, model.options
    predict = partial(predict_proba, METHODS[options.method], episode, model.head, options)
    name_used = episode.has_name if options.method == "stda-paper" else model.name_used
    return replace(model, name_used=name_used, other_head=lambda queries, _: predict(queries))
