"""What a task is given besides its request."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.choices import IGNORE_NAMES, Method
from workers.catalog.spaces import ClassNames, Space, name_vectors, resolve_space
from workers.engine.engine import Engine, OnProgress
from workers.schemas.items import ClassSpec
from workers.schemas.results import JSON
from workers.settings import SHARED
from workers.uploads import Upload


@dataclass(frozen=True)
class Update:
    stage: str
    progress: float  # of the stage, from 0 to 1
    metrics: dict[str, Any] = field(default_factory=dict)  # anything that JSON can hold


@dataclass(frozen=True, kw_only=True)
class Context:
    engine: Engine
    job_id: str = ""
    owner: str = SHARED
    confined: bool = True  # whether paths must lie in FEWSIGHT_DATASETS, as they must over HTTP
    accept: str = JSON  # the media type that the client prefers
    read_image: Callable[[str], bytes] = field(default_factory=lambda: Upload().read)  # by SHA-256
    report: Callable[[Update], None] = lambda update: None  # raises Cancelled when the job must stop
    timings_ms: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def stage(self, name: str) -> Iterator[OnProgress]:
        """Time a stage, and give it a way to report its progress."""
        started = time.perf_counter()
        yield lambda done, total: self.report(Update(name, done / total))
        spent_ms = 1000 * (time.perf_counter() - started)
        self.timings_ms[name] = round(self.timings_ms.get(name, 0) + spent_ms, 2)

    def space(self, backbone: str | None, base_set: str | None) -> Space:
        return resolve_space(self.engine, self.owner, backbone, base_set)

    def class_names(self, space: Space, classes: Sequence[ClassSpec], method: Method = "stda") -> ClassNames:
        """The classes' name vectors, unless the method ignores them."""
        if method in IGNORE_NAMES:
            return ClassNames(None, np.zeros(len(classes), bool), [])
        with self.stage("names") as progress:
            return name_vectors(self.engine, self.owner, space, classes, progress)
