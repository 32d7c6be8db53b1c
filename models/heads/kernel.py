"""The default head: kernel ridge regression on the examples, blended with the names' anchors.

Examples and names each give an estimate of a query's one-hot label. Both are scaled so that a new image of a
class scores 1 on average, whatever its number of examples, and are then averaged by how much each can tell.
docs/method.md has the formulas and the measurements behind the constants.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.episode import Episode
from models.heads import ridge, updating
from models.stda.anchors import Anchors, example_clarity, find_anchors
from models.stda.name_weight import NameEvidence, weigh_names
from models.vectors import Flags, Floats, Integers, class_means, one_hot

# The ridge, as a share of the support's variance under the kernel.
RIDGE = 0.5
LEAST_VARIANCE = 0.02
# Regression on n examples gives a new image of their class about n / (n + HALF_SHOTS) of its target.
HALF_SHOTS = 13.0
# The part of HALF_SHOTS that is due to the ridge. The rest is variation within the class.
RIDGE_SHARE = 0.32
# A class with more than this many times the others' examples has its ridge raised in proportion.
DOMINANCE = 2.0
# Nearest-mean scoring charges a prototype half its squared length. These are its two terms that involve the
# name: the agreement of name and examples, and the length of a decoded anchor.
AGREEMENT_COST, LENGTH_COST = 0.1, 0.3
# Log probabilities are this times the square of the backbone's `example_clarity` times a fully precise score.
TEMPERATURE = 2.4
_UNREACHABLE = -100.0


@dataclass(frozen=True)
class Blend:
    """All of the head but the regression. Each array is (..., n_way), but `directions` (..., n_way, d).

    Attributes:
        directions: With `bias`, the names' part of the scores as an affine function of wire features.
        name_share: How much of each class's score rests on its name, from 0 to 1.
        slack: How the amount by which a query's scores miss a sum of 1 is shared among the classes.
        precision: How much each class's name and examples tell together, from 0 to 1.
    """

    directions: Floats
    bias: Floats
    name_share: Floats
    slack: Floats
    precision: Floats

    def scores(self, features: Floats, regressed: Floats) -> Floats:
        """Combine wire features (..., q, d) with the regression's values there (..., q, n_way)."""
        scores = regressed + features @ self.directions.mT + self.bias[..., None, :]
        scores += self.slack[..., None, :] * (1 - scores.sum(axis=-1, keepdims=True))
        # A noisy score moves towards the undecided 1/2, or its class would win queries by chance.
        precision = self.precision[..., None, :]
        steadiness = np.sqrt(precision / np.maximum(precision.max(axis=-1, keepdims=True), 1e-9))
        return np.where(precision > 0, 0.5 + (scores - 0.5) * steadiness, np.float32(_UNREACHABLE))


@dataclass(frozen=True)
class KernelHead:
    """A fitted head, of one episode or of a batch. Predicting does not change it."""

    problem: ridge.Problem
    solution: ridge.Solution
    blend: Blend
    # For each class, by how much its regressed score must grow to make up for one example fewer.
    shortfall: Floats

    @property
    def name_share(self) -> Floats:
        """How much of each class's score rests on its name, (..., n_way)."""
        return self.blend.name_share

    @property
    def name_used(self) -> Flags:
        """Whether each class's name counts at all, (..., n_way)."""
        return self.blend.name_share > 0

    def scores(self, queries: Floats) -> Floats:
        """Score unit queries (..., q, d) as (..., q, n_way): about 1 for the right class, else 0."""
        return self.blend.scores(queries, self.solution.predict(ridge.project(queries, self.problem.base)))

    def held_out(self, rows: Integers) -> Floats:
        """Score each of these support rows by a regression without it, (..., rows, n_way)."""
        regressed = self.problem.targets(rows) - self.solution.residuals(rows)
        members = one_hot(self.problem.labels[rows], regressed.shape[-1])
        regressed *= 1 + members * self.shortfall[..., None, :]
        return self.blend.scores(self.problem.support[..., rows, :], regressed)

    def logits(self, queries: Floats) -> Floats:
        """The scores on the scale of log probabilities, by a fixed rule: surer with more to go on."""
        precision = self.blend.precision.max(axis=-1)[..., None, None]
        return TEMPERATURE * example_clarity(self.problem.base) ** 2 * precision * self.scores(queries)

    def predict_proba(self, queries: Floats) -> Floats:
        """Class probabilities, (..., q, n_way)."""
        probabilities: Floats = softmax(self.logits(queries), axis=-1)
        return probabilities


def fit(episode: Episode, solver: ridge.Solver = updating.solve) -> KernelHead:
    """Fit the head. A class with neither examples nor a name is never predicted."""
    anchors, labels = find_anchors(episode), episode.labels
    means = class_means(episode.support, labels, episode.n_way)
    evidence = weigh_names(anchors, means, episode.shots, example_clarity(episode.base))

    # Copies of an example together count as one.
    copies = _copies(episode)
    shots = class_means(1 / copies[..., None], labels, episode.n_way)[..., 0] * episode.shots.astype(
        np.float32
    )
    damping = _damping(shots)
    half = HALF_SHOTS * (1 + RIDGE_SHARE * (damping - 1))
    reach = shots / (shots + half)
    blend = _blend(anchors, evidence, reach)

    # As examples accumulate, the regression also learns and takes back the names' own mistakes.
    correction = blend.name_share * reach
    problem = ridge.Problem(
        support=episode.support,
        labels=labels,
        base=episode.base,
        ridge=_ridge(episode, means)[..., None] * damping[..., labels] * copies,
        own=(1 - blend.name_share) / np.where(reach > 0, reach, np.inf) + correction,
        directions=-reach[..., None] * blend.directions,
        bias=-correction * (anchors.offsets - evidence.offsets) / evidence.gap,
    )
    # reach(shots) / reach(shots - 1), less 1.
    shortfall = half / (shots + half) / np.where(shots > 1.5, shots - 1, np.inf)
    return KernelHead(problem, solver(problem), blend, shortfall)


def _blend(anchors: Anchors, evidence: NameEvidence, reach: Floats) -> Blend:
    share = evidence.trust * evidence.weight / (evidence.weight + (1 - evidence.weight) * reach)
    cost = AGREEMENT_COST * ((evidence.own - evidence.offsets) / evidence.gap - 1)
    if anchors.decoded:
        lengths = np.square(anchors.directions).sum(axis=-1)
        named = anchors.present.sum(axis=-1, keepdims=True, dtype=np.float32)
        cost += LENGTH_COST * (lengths * named / np.maximum(lengths.sum(axis=-1, keepdims=True), 1e-9) - 1)
    slack = (1 - share) * (reach > 0)
    weight = evidence.trust * evidence.weight
    return Blend(
        directions=(share / evidence.gap)[..., None] * anchors.directions,
        bias=share * ((anchors.offsets - evidence.offsets) / evidence.gap - cost),
        name_share=share,
        slack=slack / np.maximum(slack.sum(axis=-1, keepdims=True), 1e-9),
        precision=weight + (1 - weight) * reach,
    )


def _copies(episode: Episode) -> Floats:
    """How many times each support row occurs in its class, (..., n)."""
    copies = np.empty(episode.support.shape[:-1], dtype=np.float32)
    for index in np.ndindex(episode.batch_shape):
        digests = np.array([zlib.crc32(row.tobytes()) for row in episode.support[index]], dtype=np.int64)
        _, inverse, counts = np.unique(
            episode.labels << 32 | digests, return_inverse=True, return_counts=True
        )
        copies[index] = counts[inverse]
    return copies


def _damping(shots: Floats) -> Floats:
    """The factor on each class's ridge. Unchecked, one large class would set the metric for all the rest."""
    n_others = np.count_nonzero(shots, axis=-1, keepdims=True).astype(np.float32) - 1
    others = (shots.sum(axis=-1, keepdims=True) - shots) / np.maximum(n_others, 1)
    return _on_grid(
        np.maximum(shots / (DOMINANCE * np.where(n_others > 0, np.maximum(others, 1), np.inf)), 1)
    )


def _ridge(episode: Episode, means: Floats) -> Floats:
    """Follow the spread of the support, (...): drawings differ far less from each other than photos do."""
    count = len(episode.labels)
    mean = (episode.shots / max(count, 1)).astype(np.float32) @ means
    variance = np.maximum(1 - np.square(mean).sum(axis=-1), 0) * (count / max(count - 1, 1))
    if episode.base is not None:
        # Centring and scaling to unit length stretch the support by its distance from the base mean.
        variance = variance / (variance + np.square(mean - episode.base.mean).sum(axis=-1) + 1e-9)
    return RIDGE * -np.expm1(-ridge.SHARPNESS * _on_grid(np.maximum(variance, LEAST_VARIANCE)))


def _on_grid(values: Floats) -> Floats:
    """Round to half-octaves, so that one more example seldom changes the ridge and forces a new solve."""
    rounded: Floats = np.exp2(np.round(2 * np.log2(values)) / 2)
    return rounded
