"""Labelled features, and the .npz files that hold them."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from unicodedata import normalize

import numpy as np

from models.errors import InvalidInput
from models.vectors import Floats, Integers


@dataclass(frozen=True)
class LabelledFeatures:
    """Unit features (n, d) whose classes are `class_names[labels]`."""

    features: Floats
    labels: Integers
    class_names: tuple[str, ...]

    @classmethod
    def from_rows(cls, features: Floats, row_names: list[str]) -> Self:
        """Number the classes in sorted order, given the class name of each row."""
        names, labels = np.unique(row_names, return_inverse=True)
        return cls(features, labels, tuple(names.tolist()))

    def subset(self, renamed: Mapping[str, str]) -> Self:
        """Keep the classes that are keys of `renamed`, under their new names."""
        kept = [index for index, name in enumerate(self.class_names) if name in renamed]
        rows = np.isin(self.labels, kept)
        names = tuple(renamed[self.class_names[index]] for index in kept)
        return type(self)(self.features[rows], np.searchsorted(kept, self.labels[rows]), names)


def read_features(path: Path) -> LabelledFeatures:
    """Read `features` (n, d) and `labels` (n class names), and scale each row to unit length."""
    features, names = read_arrays(path, "features", "labels")
    lengths = np.sqrt(np.einsum("nd,nd->n", features, features, dtype=np.float64))
    unusable = np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))
    if unusable.size:
        raise InvalidInput(
            f"Row {unusable[0]} of 'features' in '{path.name}' is all zero or not finite. "
            "Remove it or compute it again."
        )
    features /= lengths[:, None]
    return LabelledFeatures.from_rows(features, names)


def read_arrays(path: Path, matrix: str, names: str) -> tuple[Floats, list[str]]:
    """Read a matrix (n, d) and the n names of its rows from an .npz. Pickles are refused."""
    cure = f"Save it with numpy.savez(path, {matrix}=numbers (n x d), {names}=n strings)."
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            rows, row_names = np.asarray(archive[matrix]), np.asarray(archive[names])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"Cannot read '{path.name}' as an .npz: {reason}. {cure}") from error
    numeric = rows.dtype.kind in "fiub" and rows.ndim == 2 and rows.size > 0
    if not numeric or row_names.shape != rows.shape[:1] or row_names.dtype.kind not in "USiu":
        raise InvalidInput(
            f"In '{path.name}', '{matrix}' is {rows.dtype} of shape {rows.shape} and '{names}' is "
            f"{row_names.dtype} of shape {row_names.shape}. {cure}"
        )
    if row_names.dtype.kind == "S":
        row_names = np.char.decode(row_names, "utf-8", "backslashreplace")
    with np.errstate(over="ignore"):
        return rows.astype(np.float32, copy=False), [
            normalize("NFC", name) for name in row_names.astype(str).tolist()
        ]
