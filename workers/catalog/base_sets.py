"""Stored base sets: one file each under FEWSIGHT_HOME. Importing this loads no torch.

What the command line builds is shared. What an API key builds is its own, and hides a shared set of the
same name from that key alone.
"""

import functools
import hashlib
import inspect
import re
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy

from models.base_sets.base_set import SHIPPED_PATH, BaseSet
from models.errors import InvalidInput
from workers.engine.caches import Cache
from workers.schemas.base_set import NAME_PATTERN
from workers.schemas.catalog import BaseSetInfo, BaseSetList
from workers.settings import SHARED, Settings

BUILT_IN_NAME = "built-in"
# The space of a base set that came from features with no backbone named.
FEATURES_ONLY = "features:"

_FOLDER = "base_sets"
_SUFFIX = ".safetensors"

Origin = Literal["built_in", "shared", "own"]
Stamp = tuple[int, int, int]  # changes whenever a file is replaced


def own_path(settings: Settings, name: str, owner: str) -> Path:
    """Where this owner's base set of that name is written."""
    if name == BUILT_IN_NAME:
        raise InvalidInput(f"{name!r} is the name of the base set that ships with Fewsight. Choose another.")
    return settings.folder(_FOLDER, owner) / f"{name}{_SUFFIX}"


def find_base_set(settings: Settings, name: str, owner: str) -> Path:
    """The file of a base set that this owner may use."""
    visible = _visible(settings, owner)
    if name not in visible:
        raise InvalidInput(
            f"There is no base set {name!r}. Use one of {', '.join(visible)}, or build it with "
            "`fewsight base-set build`.",
            code="unknown_base_set",
        )
    return visible[name]


def list_base_sets(settings: Settings, owner: str) -> BaseSetList:
    """Describe what this owner may use. One damaged file does not hide the others."""
    listing = BaseSetList(base_sets=[], warnings=[])
    for name, path in _visible(settings, owner).items():
        try:
            listing.base_sets.append(describe(name, path))
        except InvalidInput as error:
            listing.warnings.append(error.detail)
    return listing


def describe(name: str, path: Path) -> BaseSetInfo:
    """Each version of a file is read once."""
    return _describe(name, path, _stamp(path))


@functools.lru_cache(maxsize=1024)
def _describe(name: str, path: Path, stamp: Stamp) -> BaseSetInfo:
    base = BaseSet.load(path)
    origin: Origin = "built_in" if path == SHIPPED_PATH else "shared" if path.parent.name == SHARED else "own"
    return BaseSetInfo(
        name=name,
        origin=origin,
        backbone=backbone_of(base.space),
        space=base.space,
        dim=base.features.shape[1],
        name_encoder=base.name_encoder,
        name_dim=base.names.shape[1],
        classes=len(base.class_names),
        examples=len(base.labels),
    )


def backbone_of(space: str) -> str | None:
    """The backbone that a space belongs to: the space without each tower's version."""
    return None if space.startswith(FEATURES_ONLY) else re.sub(r"@[^+]*", "", space)


def load_base_set(cache: Cache, path: Path, part: tuple[int, int, str] | None = None) -> BaseSet:
    """The base set in a file, or the (start, stop, space) part of its features. A rebuild is seen at once."""
    return _load(cache, path, _stamp(path), part)


@functools.lru_cache(maxsize=8)
def _load(cache: Cache, path: Path, stamp: Stamp, part: tuple[int, int, str] | None) -> BaseSet:
    base = BaseSet.load(path)
    return with_cached_fit(base if part is None else base.select(slice(*part[:2]), space=part[2]), cache)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError as error:
        raise InvalidInput(
            f"The base set file {path.name} cannot be read ({error.strerror}). Build the set again.",
            code="unknown_base_set",
        ) from error
    return status.st_ino, status.st_size, status.st_mtime_ns


def _visible(settings: Settings, owner: str) -> dict[str, Path]:
    visible = {BUILT_IN_NAME: SHIPPED_PATH}
    for folder in settings.visible_folders(_FOLDER, owner):
        for path in sorted(folder.glob(f"*{_SUFFIX}")):
            if re.match(NAME_PATTERN, path.stem):  # not a write in progress
                visible.setdefault(path.stem, path)
    return visible


def with_cached_fit(base: BaseSet, cache: Cache) -> BaseSet:
    """Give a base set its fits, computing them only if the cache lacks them."""
    key = f"fit:{_digest(base)}"
    stored = cache.get_many([key]).get(key)
    if stored is None:
        arrays = {name: np.ascontiguousarray(array) for name, array in base.export_fit().items()}
        stored = safetensors.numpy.save(arrays)
        cache.set_many({key: stored})
    # Also after a miss, so that the arrays have one memory layout and the answers one rounding.
    base.adopt_fit(safetensors.numpy.load(stored))
    return base


def _digest(base: BaseSet) -> str:
    """A hash of the data and of the code that fits it, so that a change of either is a cache miss."""
    digest = hashlib.sha256(Path(inspect.getfile(BaseSet)).read_bytes())
    for array in (base.features, base.labels, base.names):
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
