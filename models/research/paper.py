"""Algorithm 1 of "Semantic Transformation-based Data Augmentation for Few-Shot Learning": Adam on Eq. 9.

Every episode gets fresh weights. From a random start the paper's schedule ends long before the fit does, so
by default we depart from it:

- The encoder and the decoder start from the base set's fit, and work on centred features and names.
- The transformation starts as a translation, with one offset for each class. A shared offset cannot send
  one base class to two novel classes.
- Steps are small, so that the decoder moves towards the examples but stays near its start.

`options.LITERAL` restores the paper's start and schedule. Each loss is a mean over its rows.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.base_sets.base_set import BaseSet
from models.episode import Episode
from models.errors import LimitExceeded
from models.heads.kernel import KernelHead
from models.options import Options, PaperSettings
from models.synthetic.prototypes import anchored_prototypes
from models.synthetic.sampling import Augmented, Generator, sample
from models.vectors import Floats, Integers, class_means, unit

MAX_FEATURES = 5000
HIDDEN_UNITS = 256
DECAY, DECAY_EVERY = 0.2, 10
# Adam moves every weight by about its rate, so a decoded name moves by the rate times the root of their
# number. This is that distance at one shot, tuned on CIFAR-FS's validation classes.
STEP_LENGTH = 0.075


@dataclass(frozen=True)
class _Inputs:
    """One episode in the space where it is fitted."""

    borrowed: Tensor  # (N, count, d)
    base_names: Tensor  # (N, s)
    names: Tensor  # (N, s)
    prototypes: Tensor  # (N, d)
    support: Tensor  # (n, d)
    labels: Tensor  # (n,)


class _Map:
    """A linear map, with an optional two-layer branch that starts at zero. `back` uses the tied weights."""

    def __init__(self, weight: Floats, *, non_linear: bool, rng: np.random.Generator) -> None:
        arrays = [weight]
        if non_linear:
            arrays += [
                _kaiming(len(weight), HIDDEN_UNITS, rng),
                np.zeros((HIDDEN_UNITS, weight.shape[1]), np.float32),
            ]
        self.weights = [torch.tensor(array, requires_grad=True) for array in arrays]

    def __call__(self, rows: Tensor) -> Tensor:
        linear, *branch = self.weights
        return rows @ linear + ((rows @ branch[0]).relu() @ branch[1] if branch else 0)

    def back(self, rows: Tensor) -> Tensor:
        linear, *branch = self.weights
        return rows @ linear.T + ((rows @ branch[1].T).relu() @ branch[0].T if branch else 0)


class _Networks:
    """The encoder, the transformation and the decoder."""

    def __init__(
        self, base: BaseSet, inputs: _Inputs, settings: PaperSettings, rng: np.random.Generator
    ) -> None:
        d, s = base.features.shape[1], base.names.shape[1]
        if settings.start == "random":
            starts = _kaiming(d, s, rng), _kaiming(s, s, rng), _kaiming(s, d, rng)
            offsets = torch.zeros(1, s)
        else:
            starts = base.encoder, np.eye(s, dtype=np.float32), base.decoder
            offsets = inputs.names - inputs.borrowed.mean(1) @ torch.tensor(base.encoder)
        maps = [_Map(start, non_linear=settings.non_linear, rng=rng) for start in starts]
        self.encode, self.transform, self.decode = maps
        self.offsets = offsets.requires_grad_()
        self.weights = [self.offsets, *(weight for each in maps for weight in each.weights)]

    def generate(self, codes: Tensor) -> Tensor:
        """Eq. 5, from the borrowed features' codes (N, count, s)."""
        return self.decode(self.transform(codes) + self.offsets[:, None])

    def loss(self, inputs: _Inputs, settings: PaperSettings) -> Tensor:
        """Eq. 9."""
        codes, names = self.encode(inputs.borrowed), inputs.names[inputs.labels]
        decoded = self.decode(names)
        encoder = _distance(codes, inputs.base_names[:, None])
        if settings.encoder_reconstruction:
            encoder = encoder + _distance(self.encode.back(codes), inputs.borrowed)
        decoder = _distance(decoded, inputs.support)
        if settings.decoder_reconstruction:
            decoder = decoder + _distance(self.decode.back(decoded), names)
        transformation = _distance(self.transform(inputs.base_names) + self.offsets, inputs.names)
        compactness = _distance(self.generate(codes), inputs.prototypes[:, None])
        return (
            settings.compactness * compactness
            + settings.encoder * encoder
            + settings.transformation * transformation
            + settings.decoder * decoder
        )


def augment(
    episode: Episode,
    head: KernelHead,
    options: Options,
    queries: Floats | None,
    generate: Generator | None = None,
) -> Augmented:
    """The paper's prototype is the support mean, and it uses every name. `generate` replaces its loop."""
    means = class_means(episode.support, episode.labels, episode.n_way)
    prototypes = np.where(episode.shots[:, None] > 0, means, anchored_prototypes(episode, head))
    generate = generate or (lambda *inputs: descend(*inputs, settings=options.paper)[0])
    return sample(episode, head, options, queries, prototypes, episode.has_name, generate)


def untransformed(
    episode: Episode, prototypes: Floats, borrow_from: Integers, count: int, rng: np.random.Generator
) -> Floats:
    """The paper's control: base features as they are, (n_way, count, d)."""
    assert episode.base is not None
    pools = [np.flatnonzero(episode.base.labels == label) for label in borrow_from]
    rows = [rng.choice(pool, count, replace=count > len(pool)) for pool in pools]
    borrowed: Floats = episode.base.features[np.stack(rows)]
    return borrowed


@torch.inference_mode(False)
@torch.enable_grad()
def descend(
    episode: Episode,
    prototypes: Floats,
    borrow_from: Integers,
    count: int,
    rng: np.random.Generator,
    *,
    settings: PaperSettings,
) -> tuple[Floats, list[float]]:
    """Return the synthetic features, and Eq. 9 before each step."""
    if episode.n_way * count > MAX_FEATURES:
        raise LimitExceeded(
            f"Method 'stda-paper' makes at most {MAX_FEATURES:,} features, but {episode.n_way} classes times "
            f"{count} is more. Lower the count, or use method 'stda'."
        )
    base, centred = episode.base, settings.start == "base-set"
    assert base is not None
    borrowed = untransformed(episode, prototypes, borrow_from, count, rng)
    inputs = _inputs(episode, base, prototypes, borrowed, base.names[borrow_from], centred=centred)
    networks = _Networks(base, inputs, settings, rng)
    shots = max(len(episode.labels) / episode.n_way, 1)
    rate = settings.learning_rate or STEP_LENGTH * (shots / base.decoder.size) ** 0.5
    optimiser = torch.optim.Adam(networks.weights, lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, DECAY_EVERY, DECAY)
    losses = []
    for _ in range(settings.steps):
        optimiser.zero_grad()
        loss = networks.loss(inputs, settings)
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    features = unit(networks.generate(networks.encode(inputs.borrowed)).detach().numpy())
    return (_uncentre(features, base.mean) if centred else features), losses


def _inputs(
    episode: Episode,
    base: BaseSet,
    prototypes: Floats,
    borrowed: Floats,
    base_names: Floats,
    *,
    centred: bool,
) -> _Inputs:
    place, place_names = (base.centre, base.centre_names) if centred else (unit, np.asarray)
    # A class with no name vector takes the one that its prototype encodes to.
    names = unit(base.centre(prototypes) @ base.encoder)
    if episode.names is not None:
        names = np.where(episode.has_name[:, None], place_names(episode.names), names)
    arrays = (
        place(borrowed),
        place_names(base_names),
        names,
        place(prototypes),
        place(episode.support),
        episode.labels,
    )
    return _Inputs(*map(torch.tensor, arrays))


def _uncentre(directions: Floats, mean: Floats) -> Floats:
    """The unit vectors that lie along `directions` from the base mean."""
    along = directions @ mean
    return unit(mean + (np.sqrt(np.maximum(along**2 + 1 - mean @ mean, 0)) - along)[..., None] * directions)


def _distance(rows: Tensor, targets: Tensor) -> Tensor:
    """The mean squared distance, which is zero when there are no rows."""
    squares = (rows - targets).square().sum(-1)
    return squares.sum() / max(squares.numel(), 1)


def _kaiming(inputs: int, outputs: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((inputs, outputs), dtype=np.float32) * np.float32(np.sqrt(2 / inputs))
