"""Name anchors: the direction in feature space that a class's name predicts for the class."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.vectors import Flags, Floats, one_hot, spaced_rows, unit

# The weight, beside a unit text vector, of the decoded anchor in the features that have no text tower.
DECODER_SHARE = 0.12
# Between classes, the share of a feature's variance: 0.25 to 0.35 in most sets that we measured.
BETWEEN_SHARE = 0.3
# At full weight, anchors decoded from five base classes or fewer did harm; from twelve they helped.
ENOUGH_CLASSES = 12
_USUAL_CLARITY = 3.0
_MEASURED_ROWS = 1000


@dataclass(frozen=True)
class NamePrior:
    """How well names tell classes apart, before an episode says otherwise.

    The defaults are those of SigLIP 2's text tower, for use without a base set.

    Attributes:
        gap: How much more an image responds to the anchor of its own class than to another.
        noise: The standard deviation of its responses to other anchors.
        credit: Below 1 where the anchors come from too few base classes to be relied on.
    """

    gap: float = 0.06
    noise: float = 0.014
    credit: float = 1.0


@dataclass(frozen=True)
class Anchors:
    """An affine response to each name, centred over the names. All zero for a class without one.

    Attributes:
        directions: (..., n_way, d), in the wire space.
        offsets: (..., n_way).
        present: Which classes have an anchor, (..., n_way).
        decoded: Whether they are all predictions of class means, with no text tower.
    """

    directions: Floats
    offsets: Floats
    present: Flags
    prior: NamePrior
    decoded: bool

    def respond(self, features: Floats) -> Floats:
        """The response (..., n, n_way) of wire features (..., n, d) to each name."""
        return features @ self.directions.mT + self.offsets[..., None, :]


def find_anchors(episode: Episode) -> Anchors:
    """Place the names by the text tower where there is one, and by the base set's decoder elsewhere."""
    names, base, text = episode.names, episode.base, episode.text_slice
    blank = np.zeros((*episode.batch_shape, episode.n_way, episode.support.shape[-1]), dtype=np.float32)
    if names is None or (base is None and text is None):
        return Anchors(blank, blank[..., 0], np.zeros_like(episode.has_name), NamePrior(), decoded=False)
    if base is None:
        decoded, typical, prior = blank, np.zeros(blank.shape[-1], np.float32), NamePrior()
    else:
        decoded = _scaled(base.decode(names), text)
        typical, prior = _measure(base, text and (text.start, text.stop))
    directions, offsets = place_names(names, decoded, base, text)
    # The mean includes a typical base name, so that centring does not cancel a single name.
    mask = episode.has_name.astype(np.float32)
    count = mask.sum(axis=-1, keepdims=True) + 1
    directions = directions - (mask[..., None, :] @ directions + typical) / count[..., None]
    offsets = offsets - (mask * offsets).sum(axis=-1, keepdims=True) / count
    return Anchors(directions * mask[..., None], offsets * mask, episode.has_name, prior, text is None)


def place_names(
    names: Floats, decoded: Floats, base: BaseSet | None, text: slice | None
) -> tuple[Floats, Floats]:
    """Directions (..., d) and offsets (...): unit `names` within `text`, and `decoded` (..., d) elsewhere.

    The offsets cancel the response of the decoded part to the base mean.
    """
    directions = decoded.copy()
    if text is not None:
        directions[..., text] = 0
    offsets = np.zeros_like(directions[..., 0]) if base is None else -directions @ base.mean
    if text is not None:
        directions[..., text] = unit(names)
    return directions, offsets


def _scaled(decoded: Floats, text: slice | None) -> Floats:
    if text is not None:
        return DECODER_SHARE * decoded
    # Halfway to unit length: a short anchor is less certain, but still useful.
    scaled: Floats = decoded / np.sqrt(np.maximum(np.linalg.norm(decoded, axis=-1, keepdims=True), 1e-6))
    return scaled


@lru_cache(maxsize=8)
def _measure(base: BaseSet, text: tuple[int, int] | None) -> tuple[Floats, NamePrior]:
    """The mean direction of the base names, and how they do on base classes that the decoder has not seen."""
    part = text and slice(*text)
    directions, _ = place_names(base.names, _scaled(base.held_out_anchors, part), base, part)
    typical = directions.mean(axis=0)
    rows = spaced_rows(len(base.labels), _MEASURED_ROWS)
    features, labels = base.features[rows] - base.mean, base.labels[rows]
    responses, own = features @ (directions - typical).T, one_hot(labels, len(directions)) > 0
    noise = max(float(responses[~own].std()), 1e-3)
    # A floor, as names that say nothing about the base classes may still help in an episode.
    gap = max(float(responses[own].mean() - responses[~own].mean()), noise / 2)
    credit = 1.0 if text else min(len(directions) / ENOUGH_CLASSES, 1.0)
    return typical, NamePrior(gap, noise, credit)


@lru_cache(maxsize=8)
def example_clarity(base: BaseSet | None) -> float:
    """The ratio of gap to noise, as in `NamePrior`, with one example in place of an anchor."""
    if base is None:
        return _USUAL_CLARITY
    rows = spaced_rows(len(base.labels), _MEASURED_ROWS)
    features, labels = base.features[rows] - base.mean, base.labels[rows]
    similarities = features @ features.T
    noise = float(np.sqrt(np.mean(similarities**2, where=labels[:, None] != labels)))
    # A backbone trained on the base classes separates them unusually well, so their own gap is not used.
    gap = BETWEEN_SHARE * float(similarities.diagonal().mean())
    return max(gap / max(noise, 1e-9), 1.0)
