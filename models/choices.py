"""The names of the methods and heads. The command line reads them at start-up, so this imports little."""

from typing import Literal

Method = Literal["stda", "stda-paper", "dc", "none"]
HeadName = Literal["kernel", "logistic", "svm", "knn", "prototype", "linear"]
Transduction = Literal["mixture", "kmeans"]
ViewKind = Literal["random", "learned"]

IGNORE_NAMES: tuple[Method, ...] = ("none", "dc")
NEED_A_BASE_SET: tuple[Method, ...] = ("stda-paper", "dc")
