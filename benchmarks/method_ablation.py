"""What each part of the default head is worth: accuracy with it, and the paired change without it.

python benchmarks/method_ablation.py built-in FEATURES.npz [--episodes 100]
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from unittest import mock

import numpy as np
from stda_fit import load

from models.anchors import directions, name_weight
from models.base_sets import base_set
from models.evaluation.episodes import Protocol
from models.evaluation.report import interval
from models.evaluation.scoring import Dataset, by_pipeline, score
from models.heads import balance, kernel
from models.options import Options
from models.synthetic import transduction

ONE_SHOT = Protocol(n_way=16)


@dataclass(frozen=True)
class Ablation:
    """Setting `constant` of `module` to `value` removes the part."""

    part: str
    module: ModuleType
    constant: str
    value: object
    protocol: Protocol = ONE_SHOT
    options: Options = Options()  # noqa: RUF009 (frozen)


ABLATIONS = (
    Ablation("Whitening", base_set, "WHITENING", 0.0, options=Options(method="none")),
    Ablation("Decoded anchors beside the text tower", directions, "DECODER_SHARE", 0.0),
    Ablation(
        "The test of each name",
        name_weight,
        "SHARES",
        np.full(len(name_weight.SHARES), 1 - 1e-12),
        Protocol(swap_names=True),
    ),
    Ablation(
        "Correcting for shrinkage",
        balance,
        "HALF_SHOTS",
        1e-3,
        Protocol(n_way=2, shots=(1, 50)),
        Options(method="none"),
    ),
    Ablation("Comparing by names alone", kernel, "BY_NAMES_ALONE", 0.0, Protocol(n_way=16, shots=(0, 5))),
    Ablation(
        "The inferred class mix",
        transduction,
        "CONCENTRATIONS",
        np.full(len(transduction.CONCENTRATIONS), 1e6),
        Protocol(query_mix="one-class", queries=19),
        Options(transductive=True),
    ),
)


def measure(dataset: Dataset, ablation: Ablation, count: int) -> str:
    protocol = replace(ablation.protocol, episodes=count)
    # Small data sets cannot spare 50 examples.
    spare = int(np.bincount(dataset.whole.labels).min()) - 5
    protocol = replace(protocol, shots=tuple(min(shots, spare) for shots in protocol.shots))
    episodes = dataset.sample(protocol)
    solve = by_pipeline(ablation.options)
    whole = 100 * score(dataset, episodes, solve).correct.mean(axis=1)
    with mock.patch.object(ablation.module, ablation.constant, ablation.value):
        # A copy of the base set is fitted afresh.
        afresh = replace(dataset, whole=replace(dataset.whole, base=replace(dataset.whole.base)))
        without = 100 * score(afresh, episodes, solve).correct.mean(axis=1)
    kept, change = interval(whole), interval(without - whole)
    return (
        f"| {ablation.part} | {protocol.n_way} ways, shots {protocol.shots} "
        f"| {kept.mean:.1f} ±{kept.half_width:.1f} | {change.mean:+.1f} ±{change.half_width:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_set")
    parser.add_argument("features", type=Path)
    parser.add_argument("--episodes", type=int, default=100)
    arguments = parser.parse_args()
    dataset = load(arguments.base_set, arguments.features)
    for ablation in ABLATIONS:
        print(measure(dataset, ablation, arguments.episodes), flush=True)


if __name__ == "__main__":
    main()
