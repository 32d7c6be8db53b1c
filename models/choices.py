"""The ways to solve an episode. The command line reads them at start-up, so this imports nothing heavy."""

from typing import Literal

Method = Literal["stda", "stda-paper", "dc", "none"]
HeadName = Literal["kernel", "logistic", "svm", "knn", "prototype", "linear"]
Transduction = Literal["mixture", "kmeans"]
