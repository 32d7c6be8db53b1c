"""Calibrating a fitted head by leaving out its examples one at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.confidence import familiarity, held_out, temperature
from models.confidence.priors import DEFAULT, Priors
from models.confidence.sets import Sets
from models.episode import Episode
from models.heads.kernel import KernelHead
from models.vectors import Floats

BISECTIONS = 16
LOG_FACTORS = (-7.0, 7.0)


@dataclass(frozen=True)
class Calibration:
    """Everything here is estimated from the support alone, so queries never affect each other."""

    temperature: temperature.Temperature
    familiarity: familiarity.Familiarity
    sets: Sets


def calibrate(episode: Episode, head: KernelHead, priors: Priors = DEFAULT) -> Calibration:
    """`head` was fitted on this single episode."""
    held = held_out.choose(episode)
    rows = held.rows[~held.copied]
    labels = episode.labels[rows]
    scores = head.held_out(rows) if len(rows) else np.zeros((0, episode.n_way), np.float32)
    scale = temperature.fit(head, held, scores, labels, priors)

    testable = held.shots[labels] > 1
    own = scale(scores[testable])[np.arange(testable.sum()), labels[testable]]
    by_name = episode.support[rows] @ head.blend.directions.T + head.blend.bias
    named_right = (by_name.argmax(axis=1) == labels) & head.name_used[labels]
    sets = Sets(np.sort(own), held.shots < 2, named_right.sum() / (len(rows) + 1))
    return Calibration(scale, familiarity.fit(episode, held, head.name_used, priors), sets)


def recalibrate(probabilities: Floats, calibrated: Floats) -> Floats:
    """Sharpen or flatten each row of another head's probabilities (..., n_way), keeping its order.

    Its best class ends up with the probability that the `calibrated` row gives that class, or as near to
    it as the order allows. Such a head has no closed form for leaving an example out.
    """
    best = probabilities.argmax(axis=-1, keepdims=True)
    wanted = np.take_along_axis(calibrated, best, axis=-1)
    logits = np.log(np.maximum(probabilities, 1e-30))
    logits -= logits.max(axis=-1, keepdims=True)
    low, high = (np.full_like(wanted, end) for end in LOG_FACTORS)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        too_flat = 1 / np.exp(np.exp(middle) * logits).sum(axis=-1, keepdims=True) < wanted
        low, high = np.where(too_flat, middle, low), np.where(too_flat, high, middle)
    scaled: Floats = softmax(np.exp(high) * logits, axis=-1)
    return scaled
