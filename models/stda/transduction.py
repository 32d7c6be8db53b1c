"""Let a batch of queries inform each other."""

from scipy.special import softmax

from models.episode import Episode, Transduction
from models.heads.kernel import KernelHead
from models.vectors import Floats, unit


def assign(episode: Episode, head: KernelHead, queries: Floats, kind: Transduction) -> Floats:
    """Class probabilities (..., q, n_way) of queries (..., q, d), judged together."""
    scores = 15 * head.scores(queries)
    shares = softmax(scores, axis=-1)
    for _ in range(10):
        shares = softmax(scores + 5 * queries @ unit(shares.mT @ queries).mT, axis=-1)
    return shares


def rectify(
    episode: Episode, head: KernelHead, prototypes: Floats, queries: Floats, kind: Transduction
) -> Floats:
    """Move prototypes (..., n_way, d) towards the queries that belong to them."""
    return unit(prototypes + unit(assign(episode, head, queries, kind).mT @ queries))
