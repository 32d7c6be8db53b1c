"""Which image files to train on, and which to validate on."""

import hashlib
import json
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from models.data.folders import class_folders, printable
from models.errors import InvalidInput
from models.evaluation.splits import PARTS, SPLITS, class_split

Classes = dict[str, list[Path]]
MIN_CLASSES = 2
HELD_OUT_SHARE = 0.2
_SPLIT_FILE = TypeAdapter(dict[str, list[str] | dict[str, str]])


@dataclass(frozen=True)
class Listing:
    """The files of each class in each part. No class is in two parts; `test` may be empty."""

    root: Path
    train: Classes
    val: Classes
    test: Classes

    def files(self) -> list[Path]:
        """Every file that training reads."""
        return [path for part in (self.train, self.val) for paths in part.values() for path in paths]

    def fingerprint(self) -> str:
        """Changes when a class or a file does, so that a checkpoint is never resumed on other data."""
        digest = hashlib.sha256(json.dumps([list(self.train), list(self.val)]).encode())
        for path in self.files():
            status = path.stat() if path.exists() else path.lstat()
            digest.update(repr((path.relative_to(self.root), status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()


def parse_split(split: str | None) -> str | Path | None:
    """Tell the name of a standard split from the path of a split file."""
    return split if split is None or split in SPLITS else Path(split)


def list_images(root: Path, split: str | Path | None) -> Listing:
    """Divide the class folders in `root` by a standard split's name or by a JSON split file.

    With no split, `root` either holds `train` and `val` folders of class folders, or a fifth of its
    classes are held out for validation.
    """
    if split is None and all((root / part).is_dir() for part in ("train", "val")):
        parts = {part: class_folders(root / part) if (root / part).is_dir() else {} for part in PARTS}
        _refuse_overlap({part: list(classes) for part, classes in parts.items()}, root)
    else:
        folders = class_folders(root)
        parts = {
            part: {name: folders[folder] for folder, name in _distinct(names).items()}
            for part, names in _divide(list(folders), split).items()
        }
    for part in ("train", "val"):
        if len(parts[part]) < MIN_CLASSES:
            raise InvalidInput(
                f"{printable(root.name)} has {len(parts[part])} classes in its {part} part, and "
                f"train and val need {MIN_CLASSES} each. Add class folders.",
                code="too_few_classes",
            )
    return Listing(root, **parts)


def _divide(folders: list[str], split: str | Path | None) -> dict[str, dict[str, str]]:
    """Return {folder: class name} for each part."""
    if isinstance(split, Path):
        return _read_split(split, folders)
    if split is not None:
        return {part: class_split(split, part, folders) for part in PARTS}
    # By hash, because alphabetical neighbours are often related, and the same for every seed.
    shuffled = sorted(folders, key=lambda name: hashlib.sha256(name.encode()).digest())
    held_out = set(shuffled[: max(MIN_CLASSES, round(HELD_OUT_SHARE * len(folders)))])
    return {
        "train": {name: name for name in folders if name not in held_out},
        "val": {name: name for name in folders if name in held_out},
        "test": {},
    }


def _read_split(path: Path, folders: list[str]) -> dict[str, dict[str, str]]:
    label = f"The split file {printable(path.name)}"
    cure = 'Give JSON such as {"train": ["ant", "bee"], "val": ["cat", "dog"]}'
    try:
        text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
        listed = _SPLIT_FILE.validate_json(text)
    except OSError as error:
        raise InvalidInput(
            f"{label} cannot be opened ({error.strerror}). {cure}, or one of {', '.join(SPLITS)}.",
            code="bad_split",
        ) from error
    except ValueError as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InvalidInput(f"{label} is malformed ({reason}). {cure}, in UTF-8.", code="bad_split") from error
    if not {"train", "val"} <= set(listed) <= set(PARTS):
        raise InvalidInput(f"{label} must have train and val, and may have test. {cure}.", code="bad_split")
    _refuse_overlap({part: list(names) for part, names in listed.items()}, path)
    if missing := sorted({name for names in listed.values() for name in names} - set(folders)):
        raise InvalidInput(
            f"{label} lists {len(missing)} classes that have no folder, such as {missing[0]!r}. "
            "Add the folders or remove the names.",
            code="bad_split",
        )
    return {"test": {}} | {
        part: names if isinstance(names, dict) else {name: name for name in names}
        for part, names in listed.items()
    }


def _refuse_overlap(parts: dict[str, list[str]], source: Path) -> None:
    for first, second in combinations(parts, 2):
        if shared := sorted(set(parts[first]) & set(parts[second])):
            raise InvalidInput(
                f"{printable(source.name)} has {len(shared)} classes in both {first} and {second}, such as "
                f"{shared[0]!r}. Few-shot accuracy is measured on unseen classes: keep each class in one "
                "part, or give just the training classes and a fifth of them will be held out.",
                code="overlapping_splits",
            )


def _distinct(names: dict[str, str]) -> dict[str, str]:
    """Tell apart classes that share a name, as ImageNet's two kinds of crane do."""
    uses = Counter(names.values())
    return {folder: name if uses[name] == 1 else f"{name} ({folder})" for folder, name in names.items()}
