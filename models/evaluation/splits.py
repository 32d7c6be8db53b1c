"""The standard class splits of the few-shot benchmarks.

CIFAR-FS: Bertinetto et al. 2019. miniImageNet: Ravi and Larochelle 2017. tieredImageNet: Ren
et al. 2018. CUB: the 100/50/50 rule used by S2M2 and Distribution Calibration.
"""

import json
import re
from collections.abc import Iterable
from importlib.resources import files

from models.errors import InvalidInput

SPLITS = ("cifar_fs", "mini_imagenet", "tiered_imagenet", "cub")
PARTS = ("train", "val", "test")
CUB_CLASSES = 200
_CUB_CYCLE = ("train", "val", "train", "test")


def class_split(dataset: str, part: str, folders: Iterable[str]) -> dict[str, str]:
    """Pick one part's classes from a data set's folder names, as {folder name: class name}.

    ImageNet folders may be named by WordNet id or by class name.
    """
    if dataset not in SPLITS or part not in PARTS:
        raise InvalidInput(
            f"There is no split '{dataset}:{part}'. The data sets are {', '.join(SPLITS)}; "
            f"the parts are {', '.join(PARTS)}."
        )
    present = set(folders)
    if dataset == "cub":
        return _cub(part, sorted(present))
    listing = files("models.evaluation") / "split_lists" / f"{dataset}.json"
    classes = json.loads(listing.read_text(encoding="utf-8"))[part]
    names = classes if isinstance(classes, dict) else {name: name for name in classes}
    missing = [key for key, name in names.items() if not {key, name} & present]
    if missing:
        raise InvalidInput(
            f"The data lacks {len(missing)} of the {len(names)} classes of {dataset}:{part}, "
            f"such as '{missing[0]}'. Give data that holds them all, or leave the split out."
        )
    return {key if key in present else name: name for key, name in names.items()}


def _cub(part: str, folders: list[str]) -> dict[str, str]:
    if len(folders) != CUB_CLASSES:
        raise InvalidInput(
            f"The CUB split goes by position among all {CUB_CLASSES} classes, but the data has "
            f"{len(folders)}. Give the whole 'images' folder of CUB-200-2011."
        )
    return {
        folder: re.sub(r"^\d+\.", "", folder)
        for position, folder in enumerate(folders)
        if _CUB_CYCLE[position % len(_CUB_CYCLE)] == part
    }
