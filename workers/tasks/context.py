"""What a task can reach while it runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from workers.engine.engine import Engine, OnProgress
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
    accept: str = JSON  # the media type that the client prefers
    read_image: Callable[[str], bytes] = field(default_factory=lambda: Upload().read)  # by SHA-256
    report: Callable[[Update], None] = lambda update: None  # raises Cancelled when the job is unwanted
    timings_ms: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def stage(self, name: str) -> Iterator[OnProgress]:
        """Time a stage, and give it a way to report its progress."""
        started = time.perf_counter()
        yield lambda done, total: self.report(Update(name, done / total))
        self.timings_ms[name] = round(1000 * (time.perf_counter() - started), 2)
