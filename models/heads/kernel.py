"""The default head: kernel ridge regression on the examples, blended with the names' anchors.

Examples and names each give an estimate of a query's one-hot label. Both are scaled so that a new image of a
class scores 1 on average, whatever its number of examples, and are then averaged by their precision.
docs/method.md has the formulas and the measurements behind the constants.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.anchors.directions import Anchors, example_clarity, find_anchors
from models.anchors.name_weight import NameEvidence, weigh_names
from models.episode import Episode
from models.heads import ridge, updating
from models.heads.balance import weigh_examples
from models.vectors import Flags, Floats, Integers, class_means, one_hot

# Nearest-mean scoring subtracts half of a prototype's squared length. Two terms of that involve the
# name: the agreement of name and examples, and the length of a decoded anchor.
AGREEMENT_COST, LENGTH_COST = 0.16, 0.35
# Log probabilities are this times the square of the backbone's `example_clarity` times a fully precise score.
TEMPERATURE = 2.4
# How far a class without examples is compared with the rest by names alone.
BY_NAMES_ALONE = 0.8
# Names whose errors the regression corrects can have more weight.
CORRECTED_BONUS = 8.0
_UNREACHABLE = -100.0


@dataclass(frozen=True)
class Blend:
    """All of the head but the regression. Each array is (..., n_way), but `directions` (..., n_way, d).

    Attributes:
        directions: With `bias`, the names' part of the scores as an affine function of wire features.
        name_share: How much of each class's score rests on its name, from 0 to 1.
        slack: How the amount by which a query's scores miss a sum of 1 is shared among the classes.
        precision: How informative each class's name and examples are together, from 0 to 1.
        trust: Whether each name fits its examples, from 0 to 1.
        seen: Which classes have examples, (n_way,).
    """

    directions: Floats
    bias: Floats
    name_share: Floats
    slack: Floats
    precision: Floats
    trust: Floats
    seen: Flags

    def scores(self, features: Floats, regressed: Floats) -> Floats:
        """Combine wire features (..., q, d) with the regression's values there (..., q, n_way)."""
        named = features @ self.directions.mT + self.bias[..., None, :]
        scores = regressed + named
        scores += self.slack[..., None, :] * (1 - scores.sum(axis=-1, keepdims=True))
        # A noisy score moves towards the undecided 1/2, or its class would win queries by chance.
        precision = self.precision[..., None, :]
        scale = np.sqrt(precision / np.maximum(precision.max(axis=-1, keepdims=True), 1e-9))
        scores = 0.5 + (scores - 0.5) * scale
        if self.seen.any() and not self.seen.all():
            scores[..., ~self.seen] = self._without_examples(scores, named)
        return np.where(precision > 0, scores, np.float32(_UNREACHABLE))

    def _without_examples(self, scores: Floats, named: Floats) -> Floats:
        """Scores of the classes that have only a name, by how far it leads the other classes' names.

        Otherwise a class with examples would take the queries of similar classes that have none.
        """
        by_name = named / np.maximum(self.name_share[..., None, :], 1e-9)
        trust = self.trust[..., None, :]
        rivals = (trust * by_name + (1 - trust) * scores)[..., self.seen]
        offset = scores[..., self.seen].max(axis=-1, keepdims=True) - rivals.max(axis=-1, keepdims=True)
        own = scores[..., ~self.seen]
        lifted: Floats = own + BY_NAMES_ALONE * (by_name[..., ~self.seen] + offset - own)
        return lifted


@dataclass(frozen=True)
class KernelHead:
    """A fitted head, of one episode or of a batch. Predicting does not change it."""

    regression: ridge.Regression
    solution: ridge.Solution
    blend: Blend
    held_out_correction: Floats  # see `Balance`

    @property
    def name_share(self) -> Floats:
        """How much of each class's score rests on its name, (..., n_way)."""
        return self.blend.name_share

    @property
    def name_used(self) -> Flags:
        """Whether each class's name counts at all, (..., n_way)."""
        return self.blend.name_share > 0

    def scores(self, queries: Floats, projected: Floats | None = None) -> Floats:
        """Score unit queries (..., q, d) as (..., q, n_way): about 1 for the right class, else 0.

        Most of the work is `ridge.project`, so a caller that has its result passes that as `projected`.
        """
        if projected is None:
            projected = ridge.project(queries, self.regression.base)
        return self.blend.scores(queries, self.solution.predict(projected))

    def held_out(self, rows: Integers) -> Floats:
        """Score each of these support rows by a regression without it, (..., rows, n_way)."""
        regressed = self.regression.targets(rows) - self.solution.residuals(rows)
        members = one_hot(self.regression.labels[rows], regressed.shape[-1])
        regressed *= 1 + members * self.held_out_correction[..., None, :]
        return self.blend.scores(self.regression.support[..., rows, :], regressed)

    def logits(self, queries: Floats, projected: Floats | None = None) -> Floats:
        """The scores on the scale of log probabilities, by a fixed rule that sharpens with more evidence."""
        precision: Floats = self.blend.precision.max(axis=-1)[..., None, None]
        scale = TEMPERATURE * example_clarity(self.regression.base) ** 2 * precision
        return scale * self.scores(queries, projected)

    def predict_proba(self, queries: Floats, projected: Floats | None = None) -> Floats:
        """Class probabilities, (..., q, n_way)."""
        probabilities: Floats = softmax(self.logits(queries, projected), axis=-1)
        return probabilities


def fit(episode: Episode, solver: ridge.Solver = updating.solve) -> KernelHead:
    """Fit the head. A class with neither examples nor a name is never predicted."""
    anchors, means = find_anchors(episode), class_means(episode.support, episode.labels, episode.n_way)
    evidence = weigh_names(anchors, means, episode.shots, example_clarity(episode.base))
    balance = weigh_examples(episode, means)
    shrinkage, blend = balance.shrinkage, _blend(anchors, evidence, balance.shrinkage, episode.shots > 0)

    # The regression also fits and subtracts the names' errors, as far as the examples show them.
    learned = (shrinkage + (1 - shrinkage) * evidence.systematic) * (shrinkage > 0)
    correction = learned * blend.name_share
    regression = ridge.Regression(
        support=episode.support,
        labels=episode.labels,
        base=episode.base,
        ridge=balance.ridge,
        own=(1 - blend.name_share) / np.where(shrinkage > 0, shrinkage, np.inf) + correction,
        directions=-learned[..., None] * blend.directions,
        bias=-correction * (anchors.offsets - evidence.offsets) / evidence.gap,
    )
    return KernelHead(regression, solver(regression), blend, balance.held_out_correction)


def _blend(anchors: Anchors, evidence: NameEvidence, shrinkage: Floats, seen: Flags) -> Blend:
    corrected = evidence.systematic * shrinkage.mean(axis=-1, keepdims=True)
    odds = evidence.weight / (1 - evidence.weight) * (1 + CORRECTED_BONUS * corrected)
    share = evidence.trust * odds / (odds + shrinkage)
    slack = (1 - share) * seen
    weight = evidence.trust * odds / (1 + odds)
    return Blend(
        directions=(share / evidence.gap)[..., None] * anchors.directions,
        bias=share * ((anchors.offsets - evidence.offsets) / evidence.gap - _cost(anchors, evidence)),
        name_share=share,
        slack=slack / np.maximum(slack.sum(axis=-1, keepdims=True), 1e-9),
        precision=weight + (1 - weight) * shrinkage,
        trust=evidence.trust,
        seen=seen,
    )


def _cost(anchors: Anchors, evidence: NameEvidence) -> Floats:
    """What nearest-mean scoring subtracts for each decoded anchor, as a share of the gap, (..., n_way)."""
    if not anchors.decoded:
        return np.zeros_like(evidence.own)
    agreement = (evidence.own - evidence.offsets) / evidence.gap
    lengths = np.square(anchors.directions).sum(axis=-1)
    named = anchors.present.sum(axis=-1, keepdims=True, dtype=np.float32)
    length = lengths * named / np.maximum(lengths.sum(axis=-1, keepdims=True), 1e-9)
    cost: Floats = AGREEMENT_COST * (agreement - 1) + LENGTH_COST * (length - 1)
    return cost
