"""How much an image resembles each class, on a scale that all classes share.

Resemblance has two parts. The visual part is Fisher's transform of the image's cosine with the class mean,
both centred on the base set; the transform gives photos and drawings about the same spread. The name part is
the image's response to the class's name. The value expected of the class's own members is subtracted from
each part, so that classes with 0, 1 and 100 examples are comparable.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from models.anchors.directions import place_names
from models.base_sets.base_set import BaseSet
from models.confidence.held_out import HeldOut
from models.confidence.priors import Priors
from models.episode import Episode
from models.vectors import Flags, Floats, Integers, unit

# Centring on the base set in full would hide that an image is of another kind altogether.
CENTRING, NAME_CENTRING = 0.75, 0.5
VISUAL_SPREAD = 0.2  # within a class
CORRELATION = 0.5  # between the visual and the name part within a class
NAME_ALONE_SPREAD = 1.15  # the base set's names are plain nouns; a client's vary more
# With nothing to leave out, this stands for the whole spread of the best resemblance, which is narrower
# below than that of one class.
ONE_SHOT_SPREAD = 0.7
# The mean and spread of the cosine between an image and its name, where no base set shows them.
PLAIN_RESPONSE = (0.115, 0.028)
LARGEST_COSINE = 0.9995
MOST_COMPARED_CLASSES = 256
NEAREST_SHARE = 0.9  # of the distance between any two base examples

# How many observations each prior is worth.
WITHIN_ROWS = 0.5
VISUAL_LEVEL_ROWS = 10.0
NAME_LEVEL_ROWS = 3.0
BASE_LEVEL_CLASSES = 0.3
UNSEEN_BASE_LEVEL_CLASSES = 3.0

_base_responses: WeakKeyDictionary[BaseSet, dict[bool, tuple[float, float]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Part:
    """One kind of evidence. A class that lacks it has zeros throughout."""

    directions: Floats  # (n_way, d)
    levels: Floats  # (n_way,) what a member is expected to reach
    spreads: Floats  # (n_way,)
    held_out: Floats  # (rows,) by how much each left-out example exceeds its own class's level


@dataclass(frozen=True)
class Resemblance:
    """A class's own members score about zero, with about unit spread."""

    centre: Floats  # (d,)
    means: Floats  # (n_way, d)
    names: Floats  # (n_way, d)
    levels: Floats  # (n_way,) infinite for a class with neither examples nor a usable name
    spreads: Floats  # (n_way,)

    def __call__(self, features: Floats) -> Floats:
        """Score unit features (q, d) as (q, n_way)."""
        visuals = _fisher(unit(features - self.centre) @ self.means.T)
        scores: Floats = (visuals + features @ self.names.T - self.levels) / self.spreads
        return scores


@dataclass(frozen=True)
class _Classes:
    """The class means, and for each held-out row the mean of its classmates."""

    shots: Integers  # (n_way,)
    means: Floats  # (n_way, d)
    features: Floats  # (rows, d)
    labels: Integers  # (rows,)
    mates: Integers  # (rows,)
    mate_means: Floats  # (rows, d)


def fit(episode: Episode, held: HeldOut, name_used: Flags, priors: Priors) -> tuple[Resemblance, Floats]:
    """Also returns the scores of the held-out rows, each as if it were not an example, (rows, n_way)."""
    classes = _classes(episode, held)
    centre = np.zeros_like(classes.means[0]) if episode.base is None else CENTRING * episode.base.mean
    visual = _visual(classes, centre, priors.within_share * _distance_between(episode, held))
    name = _name(classes, episode, name_used, priors.name_weight)
    spreads = np.sqrt(visual.spreads**2 + name.spreads**2 + 2 * CORRELATION * visual.spreads * name.spreads)
    spreads *= _spread_factors(classes)
    resemblance = Resemblance(
        centre,
        visual.directions,
        name.directions,
        _floats(np.where(spreads > 0, visual.levels + name.levels, np.inf)),
        _floats(np.where(spreads > 0, spreads, 1)),
    )
    scores = resemblance(classes.features)
    held_out = (visual.held_out + name.held_out) / spreads[classes.labels]
    scores[np.arange(len(scores)), classes.labels] = held_out
    return resemblance, scores


def _classes(episode: Episode, held: HeldOut) -> _Classes:
    shots = held.shots
    tested = held.rows[shots[episode.labels[held.rows]] > 1]
    sums = np.stack([episode.support[rows].sum(axis=0) for rows in held.members])
    features, labels = episode.support[tested], episode.labels[tested]
    mates = shots[labels] - 1
    means = sums / _floats(np.maximum(shots, 1)[:, None])
    return _Classes(
        shots, means, features, labels, mates, (sums[labels] - features) / _floats(mates[:, None])
    )


def _spread_factors(classes: _Classes) -> Floats:
    """The factor on each class's spread, for how little is known about its level."""
    seen = classes.shots > 0
    if len(classes.labels):
        return _floats(np.sqrt(1 + 0.5 / np.maximum(classes.shots, 0.5)))
    return _floats(np.where(seen, ONE_SHOT_SPREAD * np.sqrt(1 + 1 / max(seen.sum(), 3)), NAME_ALONE_SPREAD))


def _distance_between(episode: Episode, held: HeldOut) -> float:
    """The usual `1 - cosine` from an example to the nearest example of another class."""
    # Capped at the base set's: classes that lie farther apart do not vary more within.
    most = 0.5 if episode.base is None else NEAREST_SHARE * float(1 - episode.base.mean @ episode.base.mean)
    firsts = episode.support[[rows[0] for rows in held.members if len(rows)][:MOST_COMPARED_CLASSES]]
    if len(firsts) < 2:
        return most
    nearest = float(1 - (firsts @ firsts.T - 2 * np.eye(len(firsts))).max(axis=1).mean())
    return nearest if episode.base is None else min(nearest, most)


def _visual(classes: _Classes, centre: Floats, prior_within: float) -> _Part:
    """`prior_within` stands in for the variance within a class until two examples share one."""
    seen, labels, mates = classes.shots > 0, classes.labels, classes.mates
    squares = ((classes.features - classes.mate_means) ** 2).sum(axis=1) * mates / (mates + 1)
    within = (squares.sum() + WITHIN_ROWS * prior_within) / (len(squares) + WITHIN_ROWS)
    total = 1 + centre @ centre - 2 * (classes.means @ centre).sum() / max(seen.sum(), 1)
    noise = np.clip(within / max(total, 1e-6), 1e-3, 0.95)

    def expected(shots: Integers) -> Floats:
        """The visual part of a new member, if members are their class's centre plus independent noise."""
        return _fisher((1 - noise) / np.sqrt(1 - noise + noise / np.maximum(shots, 1)))

    cosines = (unit(classes.features - centre) * unit(classes.mate_means - centre)).sum(axis=1)
    visuals = _fisher(cosines) - expected(mates)
    # A varied class gets a lower level, or it would get all the false rejections. Two examples do not
    # show that, since each is measured against the other.
    excess = visuals - visuals.sum() / max(len(visuals), 1)
    counts = np.bincount(labels, minlength=len(seen))
    sums = np.bincount(labels, excess, minlength=len(seen))
    trust = 1 - VISUAL_LEVEL_ROWS / (np.maximum(counts - 2, 0) + VISUAL_LEVEL_ROWS)
    return _Part(
        unit(classes.means - centre) * seen[:, None],
        _floats((expected(classes.shots) + trust * sums / np.maximum(counts, 1)) * seen),
        _floats(VISUAL_SPREAD * seen),
        _floats(visuals - trust[labels] * (sums[labels] - excess) / np.maximum(counts[labels] - 1, 1)),
    )


def _name(classes: _Classes, episode: Episode, name_used: Flags, weight: float) -> _Part:
    shots, labels = classes.shots, classes.labels
    # A decoded name adds nothing to the visual part, so it is used only for classes without examples.
    used = name_used & ((shots == 0) | (episode.text_slice is not None))
    if episode.names is None or not used.any():
        nothing = np.zeros(len(shots), np.float32)
        return _Part(np.zeros_like(classes.means), nothing, nothing, nothing[labels])
    directions, offsets = _directions(episode, episode.names)
    usual, spread = _usual_response(episode)
    responses = (classes.means * directions).sum(axis=1)
    measured = responses[used & (shots > 0)]

    def level(own: Floats, count: Integers) -> Floats:
        """Names differ in how strongly their images respond: shrink each towards the episode's usual."""
        base_classes = np.where(count > 0, BASE_LEVEL_CLASSES, UNSEEN_BASE_LEVEL_CLASSES)
        shared = (measured.sum() + base_classes * usual) / (len(measured) + base_classes)
        return _floats((count * own + NAME_LEVEL_ROWS * shared) / (count + NAME_LEVEL_ROWS))

    # With fewer examples the visual part is noisier, so the name counts more.
    weights = _floats(weight * (1 + 1 / np.maximum(shots, 1)) * used)
    own_levels = level((classes.mate_means * directions[labels]).sum(axis=1), classes.mates)
    return _Part(
        weights[:, None] * directions,
        weights * (level(responses, shots) - offsets),
        _floats(weights * spread),
        weights[labels] * ((classes.features * directions[labels]).sum(axis=1) - own_levels),
    )


def _directions(episode: Episode, names: Floats) -> tuple[Floats, Floats]:
    """Unit directions, from the text tower alone where there is one."""
    base, text = episode.base, episode.text_slice
    if base is not None and text is None:
        return place_names(names, unit(base.decode(names)), base, None)
    common = 0 if base is None else NAME_CENTRING * unit(base.names).mean(axis=0)
    blank = np.zeros((len(names), episode.support.shape[-1]), np.float32)
    return place_names(unit(names) - common, blank, base, text)


def _usual_response(episode: Episode) -> tuple[float, float]:
    """The mean and spread of the base examples' responses to their own class's name."""
    base, decoded = episode.base, episode.text_slice is None
    if base is None:
        return PLAIN_RESPONSE
    known = _base_responses.setdefault(base, {})
    if decoded not in known:
        directions = unit(base.held_out_anchors) if decoded else _directions(episode, base.names)[0]
        responses = np.einsum("nd,nd->n", base.features - decoded * base.mean, directions[base.labels])
        known[decoded] = float(responses.mean()), max(float(responses.std()), 1e-3)
    return known[decoded]


def _fisher(cosines: ArrayLike) -> Floats:
    return _floats(np.arctanh(LARGEST_COSINE * np.clip(cosines, -1, 1)))


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float32)
