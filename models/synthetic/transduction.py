"""Transduction: letting a batch of queries inform each other.

The default is soft k-means that makes no assumption about the class mix. Each query is scored by clusters and
class counts from which it has been left out, so that it cannot confirm its own guess.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln, softmax

from models.choices import Transduction
from models.episode import Episode
from models.heads import ridge
from models.heads.kernel import KernelHead
from models.synthetic.prototypes import anchored_prototypes, total_variance
from models.vectors import Floats, Integers, class_means, unit

STEPS = 8
# In a large batch, a log probability is HEAD_WEIGHT times the head's plus this times a cosine to the cluster.
CLUSTER_WEIGHT, HEAD_WEIGHT = 13.0, 0.5
# Clusters count half at this many queries a class: with fewer, most are the only query of their class.
HALF_QUERIES = 2.0
# Dirichlet concentrations of the class mix, from one class alone to all equal, and the log of their prior.
CONCENTRATIONS = np.array([0.1, 0.5, 2.0, 8.0, 1000.0])
CONCENTRATION_PRIOR = np.array([0.0, 0.0, 0.0, 0.0, 3.0])
KMEANS_STEPS = 20


def assign(episode: Episode, head: KernelHead, queries: Floats, projected: Floats | None = None) -> Floats:
    """Class probabilities (..., q, n_way) of queries (..., q, d), which affect each other."""
    points = ridge.project(queries, episode.base) if projected is None else projected
    logits, others = head.logits(queries, points), queries.shape[-2] - 1
    shares: Floats = softmax(logits, axis=-1)
    if others < 1:
        return shares
    prototypes = ridge.project(anchored_prototypes(episode, head), episode.base)
    seeds = _prototype_weights(episode, head) * prototypes
    gate = others**2 / (others**2 + (HALF_QUERIES * episode.n_way) ** 2)
    # Features that lie close together, such as those of drawings, differ little in cosine.
    spread = np.sqrt(total_variance(ridge.project(episode.support, episode.base), otherwise=1.0))
    cluster_weight = gate * CLUSTER_WEIGHT / spread[..., None, None]
    logits *= 1 - gate * (1 - HEAD_WEIGHT)
    for _ in range(STEPS):
        clusters = seeds + shares.mT @ points
        dots = points @ clusters.mT
        squares = np.square(clusters).sum(axis=-1)[..., None, :] - 2 * shares * dots + shares**2
        cosines = (dots - shares) / np.sqrt(np.maximum(squares, 1e-4))
        shares = softmax(logits + cluster_weight * cosines + _log_mix(shares), axis=-1)
    return shares


def _prototype_weights(episode: Episode, head: KernelHead) -> Floats:
    """How many queries each prototype weighs in its cluster, (..., n_way, 1).

    It is small, because the head's scores already include the examples and the name.
    """
    return (0.6 * np.sqrt(episode.shots, dtype=np.float32) + 1.2 * head.name_share)[..., None]


def _log_mix(shares: Floats) -> Floats:
    """The log of each class's expected share, as each query sees it from the others, (..., q, n_way)."""
    n_queries, n_way = shares.shape[-2:]
    counts, alphas = shares.sum(axis=-2, keepdims=True), CONCENTRATIONS[:, None]
    evidence = (gammaln(counts + alphas) - gammaln(alphas)).sum(axis=-1)
    evidence += gammaln(n_way * CONCENTRATIONS) - gammaln(n_way * CONCENTRATIONS + n_queries)
    weights = softmax(evidence + CONCENTRATION_PRIOR, axis=-1) / (n_queries - 1 + n_way * CONCENTRATIONS)
    pseudo_count = (weights @ CONCENTRATIONS / weights.sum(axis=-1)).astype(np.float32)
    log_mix: Floats = np.log(np.maximum(counts - shares, 0) + pseudo_count[..., None, None])
    return log_mix


def rectify(
    episode: Episode, head: KernelHead, prototypes: Floats, queries: Floats, kind: Transduction
) -> Floats:
    """Move prototypes (..., n_way, d) towards the queries (..., q, d) that belong to them."""
    if kind == "mixture":
        weights = episode.shots[:, None].astype(np.float32) + _prototype_weights(episode, head)
        return unit(weights * prototypes + assign(episode, head, queries).mT @ queries)
    centres = np.empty_like(prototypes)
    for index in np.ndindex(episode.batch_shape):
        centres[index] = _matched_centres(prototypes[index], queries[index])
    return unit(prototypes + centres)  # Eq. 8


def _matched_centres(prototypes: Floats, queries: Floats) -> Floats:
    """Eq. 7: k-means from the prototypes, then the best one-to-one match of centres to prototypes."""
    centres, n_way = prototypes, len(prototypes)
    for _ in range(KMEANS_STEPS):
        nearest = np.argmax(queries @ centres.T - np.square(centres).sum(axis=-1) / 2, axis=-1)
        filled = np.bincount(nearest, minlength=n_way)[:, None] > 0
        centres = np.where(filled, class_means(queries, nearest, n_way), centres)
    # The squared lengths add the same to every matching, so the largest dot products decide.
    matches: Integers = linear_sum_assignment(prototypes @ centres.T, maximize=True)[1]
    return centres[matches]
