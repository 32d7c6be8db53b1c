"""What a classifier's own examples say about it, each scored as if it had been left out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from models.confidence.calibration import Calibration
from models.confidence.duplicates import Duplicate, find_duplicates
from models.vectors import Floats, Integers

BLOCK_ROWS = 500
PRIOR_MISLABELLED = 0.03
PRIOR_ROWS = 20  # how many examples that share is worth
NOISE_STEPS = 20
SUSPICION = 0.15  # a look at a good example costs less than a wrong label that stays


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix that is not zero."""

    label: int
    predicted: int
    count: int


@dataclass(frozen=True)
class Suspect:
    """A support row that looks like the class `suggested`, and the probability that its label is wrong."""

    row: int
    suggested: int
    probability: float


@dataclass(frozen=True)
class Need:
    """How much a class would gain from more examples. `recall` is None with fewer than two."""

    label: int
    examples: int
    recall: float | None
    confused_with: int | None
    priority: float


@dataclass(frozen=True)
class LeaveOneOutReport:
    """`accuracy` is over the `evaluated` rows, those whose class has another example; None without any."""

    evaluated: int
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    confusion: list[Confusion]
    mislabelled: list[Suspect]
    duplicates: list[Duplicate]
    needs: list[Need]


@dataclass(frozen=True)
class _Trials:
    """One entry for each row that was left out."""

    rows: Integers
    labels: Integers
    predicted: Integers
    own: Floats  # the probability of the row's label


def report(
    calibration: Calibration, progress: Callable[[int, int], None] = lambda done, total: None
) -> LeaveOneOutReport:
    trials = _leave_out(calibration, progress)
    count, right = len(trials.rows), int((trials.predicted == trials.labels).sum())
    cells = Counter(zip(trials.labels.tolist(), trials.predicted.tolist(), strict=True))
    confusion = [Confusion(*cell, total) for cell, total in sorted(cells.items())]
    return LeaveOneOutReport(
        evaluated=count,
        accuracy=right / count if count else None,
        accuracy_interval=_interval(right, count) if count else None,
        confusion=confusion,
        mislabelled=_suspects(trials, calibration.episode.n_way),
        duplicates=find_duplicates(calibration.episode),
        needs=_needs(trials, confusion, calibration.episode.shots),
    )


def _leave_out(calibration: Calibration, progress: Callable[[int, int], None]) -> _Trials:
    labels = calibration.episode.labels
    rows = np.flatnonzero(calibration.episode.shots[labels] > 1)
    predicted, own = np.empty_like(rows), np.empty(len(rows), np.float32)
    for start in range(0, len(rows), BLOCK_ROWS):
        progress(start, len(rows))
        block = slice(start, start + BLOCK_ROWS)
        probabilities = calibration.temperature(calibration.head.held_out(rows[block]))
        predicted[block] = probabilities.argmax(axis=1)
        own[block] = probabilities[np.arange(len(probabilities)), labels[rows[block]]]
    return _Trials(rows, labels[rows], predicted, own)


def _interval(right: int, count: int) -> tuple[float, float]:
    """Jeffreys' 95% interval."""
    low, high = betaincinv(right + 0.5, count - right + 0.5, [0.025, 0.975]).tolist()
    return min(low, right / count), max(high, right / count)


def _suspects(trials: _Trials, n_way: int) -> list[Suspect]:
    """Bayes' rule, with the share of labels that went to a random other class estimated by EM."""
    if n_way == 1:
        return []
    own, share = trials.own.astype(np.float64), PRIOR_MISLABELLED
    for _ in range(NOISE_STEPS):
        by_mistake = share * (1 - own) / (n_way - 1)
        wrong = by_mistake / (by_mistake + (1 - share) * own)
        share = (wrong.sum() + PRIOR_ROWS * PRIOR_MISLABELLED) / (len(own) + PRIOR_ROWS)
    flagged = np.flatnonzero((wrong > SUSPICION) & (trials.predicted != trials.labels))
    return [
        Suspect(int(trials.rows[at]), int(trials.predicted[at]), float(wrong[at]))
        for at in flagged[np.argsort(-wrong[flagged], kind="stable")]
    ]


def _needs(trials: _Trials, confusion: list[Confusion], shots: Integers) -> list[Need]:
    """A class's expected error, over the root of its size: examples help less the more there are."""
    tried = np.bincount(trials.labels, minlength=len(shots))
    errors = np.bincount(trials.labels, 1 - trials.own, minlength=len(shots))
    priorities = (errors + 0.5) / (tried + 1) / np.sqrt(shots + 1)
    right = {cell.label: cell.count for cell in confusion if cell.label == cell.predicted}
    mistakes = sorted(
        (cell for cell in confusion if cell.label != cell.predicted), key=lambda cell: cell.count
    )
    commonest = {cell.label: cell.predicted for cell in mistakes}
    return [
        Need(
            label=label,
            examples=int(shots[label]),
            recall=right.get(label, 0) / int(tried[label]) if tried[label] else None,
            confused_with=commonest.get(label),
            priority=float(priorities[label]),
        )
        for label in np.argsort(-priorities, kind="stable").tolist()
    ]
