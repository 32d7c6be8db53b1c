"""The names of the experiments. The command line reads them at start-up, so this imports nothing heavy."""

from typing import Literal

Experiment = Literal[
    "baselines",
    "alone",
    "augment",
    "count",
    "real-shots",
    "lambdas",
    "ablations",
    "classifiers",
    "transduction",
    "time",
    "tsne",
]
SWEEPS: dict[Experiment, str] = {"count": "count", "real-shots": "added features", "lambdas": "λ"}
NEED_A_BASE_SET = frozenset({"count", "lambdas", "ablations", "classifiers", "time"})
