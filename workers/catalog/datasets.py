"""Keeping jobs that arrive over HTTP inside FEWSIGHT_DATASETS."""

import os
from collections.abc import Iterable
from pathlib import Path

from models.data.folders import printable
from models.errors import InvalidInput


def inside_datasets(datasets: Path | None, given: str) -> Path:
    """The real path of `given`, which is relative to the data folder and must exist inside it."""
    if datasets is None:
        raise InvalidInput(
            "This server reads no data from disk. Set FEWSIGHT_DATASETS to the folder that jobs may read.",
            code="datasets_not_configured",
        )
    root = datasets.resolve()
    try:
        path = Path(os.path.realpath(root / given))
        if not path.is_relative_to(root):
            raise _outside(given)
        path.stat()
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"There is no {given!r} in FEWSIGHT_DATASETS. Give a path relative to that folder.",
            code="unknown_data",
        ) from error
    return path


def refuse_outside(datasets: Path, files: Iterable[Path]) -> None:
    """Refuse files, listed under the data folder, that a link leads out of it."""
    root = datasets.resolve()
    for file in files:
        if not Path(os.path.realpath(file)).is_relative_to(root):
            raise _outside(printable(os.path.relpath(file, root)))


def _outside(given: str) -> InvalidInput:
    return InvalidInput(
        f"{given!r} leads outside FEWSIGHT_DATASETS, the only folder that jobs may read. "
        "Copy or mount the data inside it.",
        code="outside_datasets",
    )
