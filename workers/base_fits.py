"""A base set's costly fits go through the engine's cache, so that processes share them."""

import hashlib
import inspect
from pathlib import Path

import numpy as np
import safetensors.numpy

from models.stda.base_set import BaseSet
from workers.caches import Cache


def fitted(base: BaseSet, cache: Cache) -> BaseSet:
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
    """Of the data and of the code that fits it, so that neither can leave a stale fit behind."""
    digest = hashlib.sha256(Path(inspect.getfile(BaseSet)).read_bytes())
    for array in (base.features, base.labels, base.names):
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
