"""The weight of each name: the base set's prior, updated by the support set.

A name fits if the class's examples respond to it more than the other classes' examples do. Otherwise it is
meaningless, or it belongs to another class. The size of a fitting name's lead, and the share of names that
fit, are common to the episode, so each name is evidence about the others. Both are summed out on a grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models.anchors.directions import Anchors
from models.vectors import Doubles, Flags, Floats, Integers

# An episode's gap, relative to the base set's, with a log-normal prior.
GAP_RATIOS = np.geomspace(1 / 8, 3, 15)
GAP_SPREAD = 0.5
# The gap varies by these fractions from class to class, and from image to image.
CLASS_VARIATION, IMAGE_VARIATION = 0.2, 0.35
# The share of names that fit, and its prior: mostly all of them do, or none.
SHARES = np.array([0.001, 0.25, 0.5, 0.75, 0.95, 0.999])
SHARE_PRIOR = np.array([0.12, 0.03, 0.05, 0.1, 0.3, 0.4])
# Of the names that do not fit, those that belong to another class of the episode.
MISPLACED = 0.3
# Student's t, because related classes respond to each other's names.
TAIL_FREEDOM = 9
# The base set's noise counts as this many observations.
PRIOR_STRENGTH = 16
# Beside one example, a name counts in full up to the first probability of not fitting, and not at all from
# the second.
LEAST_DOUBT, MOST_DOUBT = 0.2, 0.5
# weight = 1 / (1 / (SCALE * (name clarity / example clarity) ** POWER) + 1 / MOST), an empirical fit.
WEIGHT_SCALE, WEIGHT_POWER, MOST_WEIGHT = 0.45, 3.0, 0.55
# The names' clarity is measured on class means, which overstates it by about this power of their size.
SHOTS_POWER = 0.15
# A name's offset is shrunk by half when its square is this many times what the draw of classes explains.
OFFSET_DOUBT = 12.0


@dataclass(frozen=True)
class NameEvidence:
    """What the support set says about the names.

    Attributes:
        gap: How much more a class responds to its own name than to another, (..., 1).
        weight: What a fitting name is worth beside unlimited examples, from 0 to 1, (..., 1).
        trust: Whether each name fits, from 0 to 1, (..., n_way).
        offsets: Each name's response to classes other than its own, (..., n_way).
        own: Each class's response to its own name, (..., n_way); as expected where it has no example.
        systematic: The share of the names' errors that exceeds the base set's, and so belongs to these
            classes rather than to single images, (..., 1).
    """

    gap: Floats
    weight: Floats
    trust: Floats
    offsets: Floats
    own: Floats
    systematic: Floats


def weigh_names(anchors: Anchors, means: Floats, shots: Integers, example_clarity: float) -> NameEvidence:
    """Test the anchors against the class means (..., n_way, d) of `shots` (n_way,) examples."""
    seen, present, prior = shots > 0, anchors.present, anchors.prior
    responses = anchors.respond(means).astype(np.float64)
    leads = _Leads.measure(responses, seen, present, prior.noise)
    gap, fits = _posterior(leads, shots, present, prior.gap)
    # Without examples the name is all that a class has.
    fits = np.where(seen, fits, 1) * present

    # Centring the anchors leaves each response to another class slightly below zero.
    n_named, n_seen = present.sum(axis=-1, keepdims=True), max(int(seen.sum()), 1)
    expected = -gap * fits.mean(axis=-1, keepdims=True) / (n_named + 1)
    observed = (responses[..., seen, :].sum(axis=-2) - gap * fits * seen) / n_seen
    excess = (observed - expected) * present * seen.any()
    spread = (excess**2).sum(axis=-1, keepdims=True) / np.maximum(n_named, 1)
    offsets = expected + excess * spread / (spread + OFFSET_DOUBT * leads.variance / n_seen)

    usual_shots = 1 / np.mean(1 / shots[seen]) if seen.any() else 1
    advantage = prior.credit * gap / np.sqrt(leads.variance) / (example_clarity * usual_shots**SHOTS_POWER)
    odds = WEIGHT_SCALE * advantage**WEIGHT_POWER
    # More examples make a doubtful name count less. A name cannot be tested without a second class.
    doubt = (1 - fits) * np.sqrt(np.where(seen & (leads.rivals > 0), shots, 1))
    fields = (
        gap,
        odds / (1 + odds / MOST_WEIGHT),
        np.clip((MOST_DOUBT - doubt) / (MOST_DOUBT - LEAST_DOUBT), 0, 1) * present,
        offsets * present,
        np.where(seen, responses.diagonal(0, -2, -1), offsets + gap),
        np.maximum(1 - prior.noise**2 / leads.variance, 0),
    )
    return NameEvidence(*(field.astype(np.float32) for field in fields))


@dataclass(frozen=True)
class _Leads:
    """For each name, how far its own class and its strongest rival stand above the other classes.

    `variance` (..., 1) is that of the responses of other classes; `chance` (..., n_way) is that of a lead
    if the name meant nothing.
    """

    own: Doubles
    rival: Doubles
    variance: Doubles
    chance: Doubles
    rivals: Integers

    @classmethod
    def measure(cls, responses: Doubles, seen: Flags, present: Flags, prior_noise: float) -> "_Leads":
        """`responses[..., class, name]` are those of the class means."""
        others = seen[:, None] & ~np.eye(len(seen), dtype=bool)
        rivals = others.sum(axis=0)
        divisor = np.maximum(rivals, 1)
        level = (responses * others).sum(axis=-2) / divisor
        deviations = (responses - level[..., None, :]) * others
        own = responses.diagonal(0, -2, -1) - level
        highest = deviations.max(axis=-2)
        rival = highest + (highest - own) / divisor

        scatter = (deviations**2).sum(axis=(-1, -2))[..., None]
        # A misplaced name would inflate the noise by which it is tested, so its top class is left out.
        swap = np.maximum(np.maximum(rival, 0) ** 2 - np.maximum(own, 0) ** 2, 0) * rivals / (rivals + 1)
        cleaned = np.maximum(scatter - (swap * (seen & (rivals > 1))).sum(axis=-1, keepdims=True), 0)
        freedom = (present * (divisor - 1)).sum(axis=-1, keepdims=True) + PRIOR_STRENGTH
        prior = PRIOR_STRENGTH * prior_noise**2
        return cls(
            own, rival, (scatter + prior) / freedom, (cleaned + prior) / freedom * (1 + 1 / divisor), rivals
        )


def _posterior(leads: _Leads, shots: Integers, present: Flags, prior_gap: float) -> tuple[Doubles, Doubles]:
    """The expected gap (..., 1), and the probability that each name fits (..., n_way)."""
    gaps, examples = prior_gap * GAP_RATIOS[:, None], np.maximum(shots, 1)
    chance = leads.chance[..., None, :]
    meant = chance + gaps**2 * (CLASS_VARIATION**2 + IMAGE_VARIATION**2 / examples)

    def against_chance(lead: Doubles) -> Doubles:
        lead = lead[..., None, :]
        return _log_t(lead - gaps, meant, TAIL_FREEDOM * examples) - _log_t(lead, chance, TAIL_FREEDOM)

    misplaced = np.log(MISPLACED / np.maximum(leads.rivals, 1)) + against_chance(leads.rival)
    log_ratios = against_chance(leads.own) - np.logaddexp(np.log(1 - MISPLACED), misplaced)
    log_ratios = log_ratios * (present & (shots > 0) & (leads.rivals > 0))[..., None, :]

    # Axes from here on: (..., share, gap, name).
    fitting = np.log(SHARES)[:, None, None] + log_ratios[..., None, :, :]
    either = np.logaddexp(fitting, np.log1p(-SHARES)[:, None, None])
    prior = np.log(SHARE_PRIOR)[:, None] - (np.log(GAP_RATIOS) / GAP_SPREAD) ** 2 / 2
    posterior = softmax(either.sum(axis=-1) + prior, axis=(-1, -2))[..., None]
    return (posterior * gaps).sum(axis=(-2, -3)), (posterior * np.exp(fitting - either)).sum(axis=(-2, -3))


def _log_t(deviation: Doubles, scale_squared: Doubles, freedom: Integers | int) -> Doubles:
    """The log density of Student's t, less a constant that hardly depends on `freedom`."""
    tail = (freedom + 1) * np.log1p(deviation**2 / (freedom * scale_squared))
    density: Doubles = -(tail + np.log(scale_squared)) / 2
    return density
