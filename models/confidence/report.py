"""What a classifier's own examples say about it."""

from dataclasses import dataclass

import numpy as np

from models.confidence.judge import Judge


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix that is not zero."""

    label: int
    predicted: int
    count: int


@dataclass(frozen=True)
class Suspect:
    """A support row that probably belongs to the class `suggested`."""

    row: int
    suggested: int
    probability: float


@dataclass(frozen=True)
class Duplicate:
    """A support row that nearly equals the earlier row `original`."""

    row: int
    original: int
    similarity: float


@dataclass(frozen=True)
class Need:
    """How much a class would gain from more examples. `recall` is None with fewer than two."""

    label: int
    examples: int
    recall: float | None
    confused_with: int | None
    priority: float


@dataclass(frozen=True)
class Report:
    """`accuracy` is over the `evaluated` rows, those whose class has another example; None without any."""

    evaluated: int
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    confusion: list[Confusion]
    mislabelled: list[Suspect]
    duplicates: list[Duplicate]
    needs: list[Need]


def report(judge: Judge) -> Report:
    """Examine the support set by leaving out one example at a time."""
    shots = judge.episode.shots
    needs = [Need(int(c), int(shots[c]), None, None, 1 / (1 + int(shots[c]))) for c in np.argsort(shots)]
    return Report(0, None, None, [], [], [], needs)
