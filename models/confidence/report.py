"""A classifier's leave-one-out report: accuracy, confusions, and wrong or duplicate examples."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import betaincinv

from models.confidence.temperature import Temperature
from models.copies import copy_threshold, find_copies
from models.episode import Episode
from models.heads.kernel import KernelHead
from models.vectors import Floats, Integers, class_means, class_rows, nearest_rows, unit

BLOCK_ROWS = 500
MOST_COMPARED_IN_FULL = 10_000
PRIOR_MISLABELLED = 0.03
PRIOR_ROWS = 20  # how many examples that share is worth
NOISE_STEPS = 20
FLAG_ABOVE = 0.15  # low, because a false alarm costs less than a wrong label


class ConfusionCell(BaseModel):
    label: str
    predicted: str
    count: int


class ClassNeed(BaseModel):
    label: str
    examples: int
    recall: float | None = Field(description="Leave-one-out. Null with fewer than two examples.")
    confused_with: str | None
    priority: float = Field(description="Higher where more examples would help more.")


class LeaveOneOutScores(BaseModel):
    evaluated: int = Field(description="The examples whose class has another, so that they can be left out.")
    accuracy: float | None = Field(description="Leave-one-out, from 0 to 1. Null when `evaluated` is 0.")
    accuracy_interval: tuple[float, float] | None = Field(description="Its 95% interval.")
    confusion: list[ConfusionCell] = Field(description="The cells of the confusion matrix that are not 0.")
    needs: list[ClassNeed] = Field(description="The classes, those that most need more examples first.")


class LeaveOneOutReport(NamedTuple):
    scores: LeaveOneOutScores
    mislabelled: list[tuple[int, int, float]]  # a row, its likely label, and the chance that its own is wrong
    duplicates: list[tuple[int, int, float]]  # a row, the earlier row that it copies, and their cosine


@dataclass(frozen=True)
class _LeftOut:
    """One entry for each row that was left out."""

    rows: Integers
    labels: Integers
    predicted: Integers
    own: Floats  # the probability of the row's label


def leave_one_out(
    episode: Episode,
    head: KernelHead,
    temperature: Temperature,
    names: Sequence[str],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LeaveOneOutReport:
    left_out = _leave_out(episode, lambda rows: temperature(head.held_out(rows)), progress)
    count, right = len(left_out.rows), int((left_out.predicted == left_out.labels).sum())
    pairs = zip(left_out.labels.tolist(), left_out.predicted.tolist(), strict=True)
    cells = dict(sorted(Counter(pairs).items()))
    scores = LeaveOneOutScores(
        evaluated=count,
        accuracy=right / count if count else None,
        accuracy_interval=_interval(right, count) if count else None,
        confusion=[ConfusionCell(label=names[a], predicted=names[b], count=n) for (a, b), n in cells.items()],
        needs=_needs(left_out, cells, episode.shots, names),
    )
    return LeaveOneOutReport(scores, _mislabelled(left_out, episode.n_way), find_duplicates(episode))


def _leave_out(
    episode: Episode, predict: Callable[[Integers], Floats], progress: Callable[[int, int], None]
) -> _LeftOut:
    labels = episode.labels
    rows = np.flatnonzero(episode.shots[labels] > 1)
    predicted, own = np.empty_like(rows), np.empty(len(rows), np.float32)
    for start in range(0, len(rows), BLOCK_ROWS):
        progress(start, len(rows))
        block = slice(start, start + BLOCK_ROWS)
        probabilities = predict(rows[block])
        predicted[block] = probabilities.argmax(axis=1)
        own[block] = probabilities[np.arange(len(probabilities)), labels[rows[block]]]
    return _LeftOut(rows, labels[rows], predicted, own)


def find_duplicates(episode: Episode) -> list[tuple[int, int, float]]:
    """Each copy once, the closest pairs first."""
    support, groups = episode.support, [np.arange(len(episode.labels))]
    if len(support) > MOST_COMPARED_IN_FULL:  # copies have the same nearest class mean, however labelled
        means = unit(class_means(support, episode.labels, episode.n_way))
        groups = class_rows(nearest_rows(means, support, 1)[0][:, 0], episode.n_way)
    threshold, found = copy_threshold(support), []
    for rows in groups:
        copies = find_copies(support[rows], threshold)
        found += [
            (int(rows[at]), int(rows[copies.original[at]]), float(copies.similarity[at]))
            for at in np.flatnonzero(copies.original >= 0)
        ]
    return sorted(found, key=lambda pair: (-pair[2], pair[0]))


def _interval(right: int, count: int) -> tuple[float, float]:
    """Jeffreys' 95% interval."""
    low, high = betaincinv(right + 0.5, count - right + 0.5, [0.025, 0.975]).tolist()
    return min(low, right / count), max(high, right / count)


def _mislabelled(left_out: _LeftOut, n_way: int) -> list[tuple[int, int, float]]:
    """Bayes' rule, with the share of labels that went to a random other class estimated by EM."""
    if n_way == 1:
        return []
    own, share = left_out.own.astype(np.float64), PRIOR_MISLABELLED
    for _ in range(NOISE_STEPS):
        by_mistake = share * (1 - own) / (n_way - 1)
        wrong = by_mistake / (by_mistake + (1 - share) * own)
        share = (wrong.sum() + PRIOR_ROWS * PRIOR_MISLABELLED) / (len(own) + PRIOR_ROWS)
    flagged = np.flatnonzero((wrong > FLAG_ABOVE) & (left_out.predicted != left_out.labels))
    return [
        (int(left_out.rows[at]), int(left_out.predicted[at]), float(wrong[at]))
        for at in flagged[np.argsort(-wrong[flagged], kind="stable")]
    ]


def _needs(
    left_out: _LeftOut, cells: dict[tuple[int, int], int], shots: Integers, names: Sequence[str]
) -> list[ClassNeed]:
    """A class's expected error, over the root of its size: examples help less the more there are."""
    tried = np.bincount(left_out.labels, minlength=len(shots))
    errors = np.bincount(left_out.labels, 1 - left_out.own, minlength=len(shots))
    priorities = (errors + 0.5) / (tried + 1) / np.sqrt(shots + 1)
    commonest = {a: names[b] for a, b in sorted(cells, key=cells.__getitem__) if a != b}
    return [
        ClassNeed(
            label=names[label],
            examples=shots[label],
            recall=cells.get((label, label), 0) / tried[label] if tried[label] else None,
            confused_with=commonest.get(label),
            priority=priorities[label],
        )
        for label in np.argsort(-priorities, kind="stable").tolist()
    ]
