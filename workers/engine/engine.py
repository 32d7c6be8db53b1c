"""The engine holds the models and the cache, and turns images and phrases into vectors."""

import functools
import hashlib
import threading
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray

from models.backbones.devices import choose_compute
from models.backbones.encoder import Encoder, TowerEncoder
from models.backbones.records import SIGLIP2_BASE, Backbone
from models.data.images import decode
from models.errors import FewsightError, InvalidInput, LimitExceeded
from models.semantics.text import TextTower
from models.vectors import unit
from workers.engine.batching import Batcher, Forward, Lane, Vector
from workers.engine.caches import Cache, DiskCache, MemoryCache
from workers.engine.cores import INPUTS_A_CORE, Cores
from workers.schemas.items import ONE_VIEW, ViewOptions
from workers.settings import SHARED, Settings

T = TypeVar("T")
OnProgress = Callable[[int, int], None]  # done, total; it may raise to stop the work

_CACHE_WRITE_BATCH = 64
_GPU_BATCH = 64


@dataclass(frozen=True)
class Vectors:
    """A row for each input. The rows of those in `errors` are zeros."""

    features: NDArray[np.float32]
    errors: dict[int, FewsightError]


class Engine:
    """Safe to call from many threads. Models load on first use."""

    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.cache = cache or MemoryCache(settings.cache_mb * 2**20)
        self.compute = choose_compute(settings.device, settings.precision)
        self._cores = Cores() if self.compute.device.type == "cpu" else None
        self.batcher = (
            Batcher(INPUTS_A_CORE * self._cores.count, self._cores.run)
            if self._cores
            else Batcher(_GPU_BATCH)
        )
        self._decoders = ThreadPoolExecutor(torch.get_num_threads(), thread_name_prefix="decode")
        self._models: dict[Hashable, Any] = {}
        self._loading: dict[Hashable, threading.Lock] = {}

    @classmethod
    def with_disk_cache(cls, settings: Settings) -> Self:
        """For the command line, where features outlive the process."""
        return cls(settings, DiskCache(settings.home / "cache", settings.disk_cache_mb * 2**20))

    def close(self) -> None:
        self._decoders.shutdown()
        self.batcher.close()
        if self._cores:
            self._cores.close()

    def embed(
        self,
        backbone: Backbone,
        digests: Sequence[str],
        read: Callable[[str], bytes],
        *,
        owner: str = SHARED,
        views: ViewOptions = ONE_VIEW,
        required: bool = False,
        progress: OnProgress | None = None,
    ) -> Vectors:
        """Wire features of images named by SHA-256. `read` is asked only for those not in the cache.

        Several `views` of each image are averaged. If `required`, the work stops at an unreadable image.
        """
        variant = f":{views.views}{views.view_kind}" if views.views > 1 else ""
        return self._vectors(
            [f"features:{owner}:{backbone.space}{variant}:{digest}" for digest in digests],
            backbone.dim,
            model=lambda: self._averaging_views(backbone, views) if variant else self._encoder(backbone),
            prepare=lambda index: decode(read(digests[index]), backbone.size),
            required=required,
            progress=progress,
        )

    def text_vectors(
        self, phrases: Sequence[str], *, owner: str = SHARED, progress: OnProgress | None = None
    ) -> NDArray[np.float32]:
        """(n, 768) unit vectors from SigLIP 2's text tower."""
        digests = (hashlib.sha256(phrase.encode()).hexdigest() for phrase in phrases)
        keys = [f"names:v1:{owner}:{SIGLIP2_BASE.space}:{digest}" for digest in digests]
        return self._vectors(
            keys, SIGLIP2_BASE.dim, model=self._text_tower, prepare=phrases.__getitem__, progress=progress
        ).features

    def _encoder(self, backbone: Backbone) -> Encoder:
        def load() -> Encoder:
            build = functools.partial(
                TowerEncoder, compute=self.compute, local_models=self.settings.local_models
            )
            towers = [self._load_once(tower, functools.partial(build, tower)) for tower in backbone.parts]
            return Encoder(backbone, towers, self.compute)

        return self._load_once(backbone, load)

    def _averaging_views(self, backbone: Backbone, options: ViewOptions) -> Forward:
        from models.training.views import Views, load_crops

        encoder, learned = self._encoder(backbone), options.view_kind == "learned"
        views = Views(options.views, load_crops(backbone.parts[0], self.compute.device) if learned else None)
        return lambda images: unit(np.sum([encoder(list(view)) for view in views(np.stack(images))], axis=0))

    def _text_tower(self) -> TextTower:
        return self._load_once(TextTower, lambda: TextTower(self.compute, self.settings.local_models))

    def _load_once(self, key: Hashable, load: Callable[[], T]) -> T:
        with self._loading.setdefault(key, threading.Lock()):
            if key not in self._models:
                self._models[key] = load()
        return cast(T, self._models[key])

    def _vectors(
        self,
        keys: list[str],
        dim: int,
        *,
        model: Callable[[], Forward],
        prepare: Callable[[int], Any],
        required: bool = False,
        progress: OnProgress | None = None,
    ) -> Vectors:
        """Look each key up, and compute each one that is missing once, from its first input."""
        found = self.cache.get_many(keys)
        missing: dict[str, int] = {}
        for index, key in enumerate(keys):
            if key not in found:
                missing.setdefault(key, index)
        failed: dict[str, FewsightError] = {}
        fresh: dict[str, bytes] = {}
        if missing:
            report = progress or (lambda done, total: None)
            report(0, len(missing))
            with closing(self._compute(Lane(model()), prepare, iter(missing.values()))) as results:
                for done, (key, result) in enumerate(zip(missing, results, strict=True), 1):
                    try:
                        found[key] = fresh[key] = result.result().tobytes()
                    except (InvalidInput, LimitExceeded) as error:
                        failed[key] = error.with_traceback(None)
                        if required:
                            break
                    if len(fresh) == _CACHE_WRITE_BATCH:
                        self.cache.set_many(fresh)
                        fresh = {}
                    report(done, len(missing))
            self.cache.set_many(fresh)
        blank = bytes(4 * dim)
        rows = np.frombuffer(bytearray().join(found.get(key, blank) for key in keys), np.float32)
        return Vectors(
            rows.reshape(len(keys), dim), {i: failed[key] for i, key in enumerate(keys) if key in failed}
        )

    def _compute(
        self, lane: Lane, prepare: Callable[[int], Any], indices: Iterator[int]
    ) -> Generator[Future[Vector], None, None]:
        """Results in order. Only a few batches are decoded ahead, so that memory stays bounded."""

        def feed(index: int, result: Future[Vector]) -> None:
            try:
                if not result.cancelled():
                    self.batcher.submit(lane, prepare(index), result)
            except Exception as error:  # handed to the request that waits for this input
                with suppress(InvalidStateError):
                    result.set_exception(error)

        ahead: deque[Future[Vector]] = deque()
        try:
            while True:
                for index in islice(indices, 3 * self.batcher.batch_size - len(ahead)):
                    ahead.append(Future())
                    self._decoders.submit(feed, index, ahead[-1])
                if not ahead:
                    return
                yield ahead.popleft()
        finally:
            for result in ahead:
                result.cancel()
