"""Transduction: letting a batch of queries inform each other."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln, softmax

from models.episode import Episode, Transduction
from models.heads import ridge
from models.heads.kernel import KernelHead
from models.vectors import Floats, class_means, one_hot, unit

STEPS = 10
# Dirichlet concentrations of the class mix, equally likely beforehand: from one class alone to all equal.
CONCENTRATIONS = np.array([0.1, 0.5, 2.0, 8.0, 1000.0])
CONC_PRIOR = np.zeros(5)
HEAD = 0.3
CL = 1.0
PRIOR = 2.0
WH = 1
MIX = 1.0
SUP = 1.0
TEMP = 5.0
KMEANS_STEPS = 20


def assign(episode: Episode, head: KernelHead, queries: Floats) -> Floats:
    logits = head.logits(queries)
    base = episode.base
    pr = (lambda x: ridge.project(x, base)) if WH else base.centre
    points = pr(queries)
    n = episode.shots.astype(np.float32)
    sums = class_means(pr(episode.support), episode.labels, episode.n_way) * n[:, None] * SUP
    return _it(logits, points, sums, n * SUP)


def _it(logits, points, sums, n):
    shares = softmax(logits, axis=-1)
    for _ in range(STEPS):
        tot = shares.mT @ points + sums
        dot = points @ tot.mT
        nn = (tot * tot).sum(-1)[..., None, :] - 2 * shares * dot + shares**2
        dot = dot - shares
        c = shares.sum(-2, keepdims=True) - shares + n
        cos = dot / np.sqrt(np.maximum(nn, 1e-6))
        shares = softmax(HEAD * logits + TEMP * cos + MIX * _log_mix(shares), axis=-1)
    return shares


def _log_mix(shares: Floats) -> Floats:
    """The log of each class's expected share, as each query sees it from the others, (..., q, n_way)."""
    n_queries, n_way = shares.shape[-2:]
    counts, alphas = shares.sum(axis=-2, keepdims=True), CONCENTRATIONS[:, None]
    evidence = (gammaln(counts + alphas) - gammaln(alphas)).sum(axis=-1)
    evidence += gammaln(n_way * CONCENTRATIONS) - gammaln(n_way * CONCENTRATIONS + n_queries) + CONC_PRIOR
    weights = softmax(evidence, axis=-1) / (n_queries - 1 + n_way * CONCENTRATIONS)
    pseudo_count = (weights @ CONCENTRATIONS / weights.sum(axis=-1)).astype(np.float32)
    log_mix: Floats = np.log(np.maximum(counts - shares, 0) + pseudo_count[..., None, None])
    return log_mix


def rectify(
    episode: Episode, head: KernelHead, prototypes: Floats, queries: Floats, kind: Transduction
) -> Floats:
    """Move prototypes (..., n_way, d) towards the queries (..., q, d) that belong to them."""
    if kind == "mixture":
        shares = assign(episode, head, queries)
        worth = (episode.shots[:, None] + 2).astype(np.float32)
        return unit(worth * prototypes + shares.mT @ queries)
    centres = np.empty_like(prototypes)
    for index in np.ndindex(episode.batch_shape):
        centres[index] = _matched_centres(prototypes[index], queries[index])
    return unit(prototypes + centres)


def _matched_centres(prototypes: Floats, queries: Floats) -> Floats:
    """Eq. 7: k-means from the prototypes, then the best one-to-one match of centres to prototypes."""
    centres, n_way = prototypes, len(prototypes)
    for _ in range(KMEANS_STEPS):
        nearest = np.argmax(queries @ centres.T - np.square(centres).sum(axis=-1) / 2, axis=-1)
        filled = np.bincount(nearest, minlength=n_way)[:, None] > 0
        centres = np.where(filled, class_means(queries, nearest, n_way), centres)
    # The squared lengths add the same to every matching, so the largest dot products decide.
    return centres[linear_sum_assignment(prototypes @ centres.T, maximize=True)[1]]
