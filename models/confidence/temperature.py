"""Calibrated probabilities from the kernel head's scores, without a validation set.

If scores are a class's lead plus Gaussian noise, the right factor on them is the lead over the noise's
variance. The noise shows without any labelled query, in the scores of the classes that an image is not. A
prior rule turns it into a factor, and the likelihood of the left-out examples then corrects the rule.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from models.anchors.directions import example_clarity
from models.base_sets.base_set import BaseSet
from models.confidence.held_out import HeldOut
from models.confidence.priors import Priors, student_log_prior
from models.copies import spread
from models.heads.kernel import KernelHead
from models.vectors import Flags, Floats, Integers

# The variance of the scores of wrong classes: what names leave, and what one example adds.
NAME_NOISE, EXAMPLE_NOISE = 0.04, 0.4
PRIOR_FREEDOM = 2
MOST_SHARED_FREEDOM = 10  # beside a query's own scores, the support's count as no more than this many
USUAL_LEAD = 2.5
VARIETIES = (0.2, 1.1)  # the range that the prior rule was fitted on

# The log of the correction to the prior rule.
CORRECTIONS = np.linspace(-2, 1.5, 29, dtype=np.float32)
CORRECTION_SPREAD = 0.25
# Allow for some wrong labels, which would otherwise lower the confidence of every answer.
MISLABELLED_SHARES = np.array([1e-4, 0.03, 0.1, 0.25])
MISLABELLED_PRIOR = np.array([0.9, 0.05, 0.03, 0.02])
MOST_RIVALS = 100


@dataclass(frozen=True)
class Temperature:
    """Scales a query's scores by a positive factor, so it never changes which class is best."""

    reachable: Flags  # (n_way,) the classes with an example or a name
    noise: float
    freedom: float
    name_shares: tuple[float, float]  # of the classes with and without examples
    repeats: float  # 0 with one example a class, towards 1 with many
    clarity: float  # the log of how well the backbone tells the base classes apart
    variety: float  # the log of how much the examples differ, beside the base set's
    coefficients: Floats
    correction: float = 0.0

    def covariates(self, scores: Floats) -> Floats:
        """What the prior rule knows about each row of scores (q, n_way), as (q, 8)."""
        scores = scores[:, self.reachable]
        rivals = scores.shape[1] - 1
        scatter = lead = np.zeros(len(scores), np.float32)
        if rivals > 0:
            scatter = _scatter_without(scores, scores.argmax(axis=1))
            second, first = np.partition(scores, -2, axis=1)[:, -2:].T
            lead = first - second
        variance = (scatter + self.freedom * self.noise) / (max(rivals - 1, 0) + self.freedom)
        # The noise has heavy tails, so a large lead is weaker evidence than it seems. With one example
        # a class, it is also the only sign that the classes are easy, and the two cancel.
        long_lead = self.repeats * np.log((1 + lead / np.sqrt(variance)) / USUAL_LEAD)
        about_episode = *self.name_shares, self.repeats, self.clarity, self.variety
        columns = np.broadcast_arrays(1, np.log(variance), *about_episode, long_lead)
        return np.stack(columns, axis=1, dtype=np.float32)

    def logits(self, scores: Floats) -> Floats:
        factors = np.exp(self.covariates(scores) @ self.coefficients + self.correction)
        # A class that nothing describes must stay at zero probability, however small the factor.
        logits: Floats = np.where(self.reachable | ~self.reachable.any(), scores * factors[:, None], -1e4)
        return logits

    def __call__(self, scores: Floats) -> Floats:
        """Turn scores (q, n_way) into probabilities."""
        probabilities: Floats = softmax(self.logits(scores), axis=1)
        return probabilities


def fit(head: KernelHead, held: HeldOut, scores: Floats, labels: Integers, priors: Priors) -> Temperature:
    """`scores` (rows, n_way) are those of left-out examples, and `labels` their classes."""
    reachable, shots = head.blend.precision > 0, held.shots
    count, seen = max(int(reachable.sum()), 1), shots > 0
    expected = NAME_NOISE + EXAMPLE_NOISE * ((1 - head.name_share[seen]) ** 2 / shots[seen]).sum() / count
    freedom, scatter = len(labels) * max(count - 2, 0), 0.0
    if freedom:
        scatter = _scatter_without(scores[:, reachable], np.cumsum(reachable)[labels] - 1).sum()
    prior = Temperature(
        reachable=reachable,
        noise=float(scatter + PRIOR_FREEDOM * expected) / (freedom + PRIOR_FREEDOM),
        freedom=min(freedom + PRIOR_FREEDOM, MOST_SHARED_FREEDOM),
        name_shares=(head.name_share[seen].sum() / count, head.name_share[~seen].sum() / count),
        repeats=(1 - 1 / shots[seen]).sum() / count,
        clarity=np.log(example_clarity(head.regression.base) / example_clarity(None)),
        variety=_variety(head.regression.support, head.regression.base),
        coefficients=np.array(priors.sharpness, np.float32),
    )
    # A class's only example shows the noise of the other scores, but its own score cannot be tested.
    testable = shots[labels] > 1
    if count == 1 or not testable.any():
        return prior
    return replace(prior, correction=_correction(prior.logits(scores[testable]), labels[testable], count))


def _variety(support: Floats, base: BaseSet | None) -> float:
    """Classes that all look alike are harder to tell apart than their scores suggest."""
    if base is None or len(support) < 2:
        return 0.0
    ratio = spread(support) / max(1 - float(base.mean @ base.mean), 1e-6)
    return float(np.log(np.clip(ratio, *VARIETIES)))


def _scatter_without(scores: Floats, columns: Integers) -> Floats:
    """Each row's sum of squares about its mean, leaving out one column."""
    rows = np.arange(len(scores))
    deviations = scores - ((scores.sum(axis=1) - scores[rows, columns]) / (scores.shape[1] - 1))[:, None]
    deviations[rows, columns] = 0
    scatter: Floats = np.einsum("qc,qc->q", deviations, deviations)
    return scatter


def _correction(logits: Floats, labels: Integers, n_way: int) -> float:
    """The posterior mean of the log of the factor that these left-out logits still need."""
    logits = logits - logits.max(axis=1, keepdims=True)
    own = logits[np.arange(len(labels)), labels]
    if logits.shape[1] > MOST_RIVALS:
        logits = np.partition(logits, -MOST_RIVALS, axis=1)[:, -MOST_RIVALS:]
    factors = np.exp(CORRECTIONS)[:, None]
    right = np.exp(factors * own) / np.exp(factors[..., None] * logits).sum(axis=-1)
    shares = MISLABELLED_SHARES[:, None, None]
    log_likelihood = np.log((1 - shares) * right + shares * (1 - right) / (n_way - 1)) @ _weights(
        labels, n_way
    )
    log_prior = student_log_prior(CORRECTIONS, CORRECTION_SPREAD)
    evidence = logsumexp(log_likelihood + np.log(MISLABELLED_PRIOR)[:, None], axis=0)
    return float(softmax(evidence + log_prior) @ CORRECTIONS)


def _weights(labels: Integers, n_way: int) -> Floats:
    """Classes count equally, as they do in the head, and the fewer of them take part, the less."""
    counts = np.bincount(labels)
    present = counts[counts > 0]
    weights: Floats = (len(present) ** 2 / (1 / present).sum() / n_way / counts[labels]).astype(np.float32)
    return weights
