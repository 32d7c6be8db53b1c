"""The results of an evaluation. Accuracies are percentages, averaged over episodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel
from scipy.special import stdtrit

from models.evaluation.choices import Experiment

Role = Literal["query", "synthetic", "support", "prototype", "rectified prototype"]


@dataclass(frozen=True)
class Interval:
    """A mean and the half width of its 95% interval, which one value alone cannot give."""

    mean: float
    half_width: float | None

    def __format__(self, spec: str) -> str:
        mean = format(self.mean, spec or ".2f")
        return mean if self.half_width is None else f"{mean} ± {self.half_width:.2f}"


@dataclass(frozen=True, kw_only=True)
class Row:
    """One way of classifying the episodes.

    Attributes:
        name: What was run. The rows of a sweep share it.
        value: The swept quantity, if any.
        accuracy: The share of queries that were right.
        difference: Accuracy minus that of the first row, paired by episode. None in the first row.
        small_class_recall: Accuracy on the classes with the fewest examples, when shots are unequal.
        ms_per_episode: Time to fit and classify from features, with episodes in batches.
    """

    name: str
    value: float | None
    accuracy: Interval
    difference: Interval | None
    small_class_recall: Interval | None
    ms_per_episode: float


@dataclass(frozen=True)
class Point:
    """A feature's place in a t-SNE plot."""

    role: Role
    label: str
    x: float
    y: float


class ExperimentReport(BaseModel):
    """An experiment's rows, what its sweep varies, and for `tsne` its points."""

    experiment: Experiment
    queries_per_episode: int
    sweep: str | None
    rows: list[Row]
    points: list[Point]


def interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent values, one for each episode.

    For a paired comparison, pass the differences between two methods on the same episodes.
    """
    sample = np.asarray(values, dtype=np.float64)
    if sample.size == 1:
        return Interval(float(sample.mean()), None)
    standard_error = sample.std(ddof=1) / np.sqrt(sample.size)
    return Interval(float(sample.mean()), float(stdtrit(sample.size - 1, 0.975) * standard_error))
