"""One attempt at a job: the task's context, progress and errors, and what an executor must provide."""

import logging
import threading
import time
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from models.errors import Cancelled, FewsightError, Unavailable, full_disk
from workers.jobs.kinds import KINDS
from workers.jobs.records import Failure, Job, Progress
from workers.jobs.stores.store import Input
from workers.schemas.results import Result, json_result

if TYPE_CHECKING:
    from workers.engine.engine import Engine
    from workers.tasks.context import Update

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Attempt:
    job: Job
    progress: Progress = field(default_factory=Progress)
    timings_ms: dict[str, float] = field(default_factory=dict)
    stop_requested: threading.Event = field(default_factory=threading.Event)
    renewed_at: float = field(default_factory=time.monotonic)

    def run_task(self, engine: "Engine", given: Input) -> Result:
        from workers.tasks.context import Context

        context = Context(
            engine=engine,
            job_id=self.job.input,  # unlike the id, it is new when an expired Idempotency-Key is used again
            owner=self.job.owner,
            accept=self.job.accept,
            read_image=given.read_image,
            report=self._report,
            timings_ms=self.timings_ms,
        )
        answer = resolve_name(KINDS[self.job.kind].task)(context, given.request)
        return answer if isinstance(answer, Result) else json_result(answer)

    def explain(self, error: Exception) -> FewsightError:
        """What the client is told. An unexpected error's text goes only to the log."""
        if isinstance(error, FewsightError):
            return error
        if isinstance(error, MemoryError):
            return Unavailable("The worker is out of memory. Try again later.", code="out_of_memory")
        if explained := full_disk(error):
            return explained
        if not self.stop_requested.is_set():
            logger.error("The job failed", exc_info=error)
        return FewsightError("The job failed. The server's log says why.")

    def _report(self, update: "Update") -> None:
        if self.stop_requested.is_set():
            raise Cancelled("The job was cancelled.")
        start, end = KINDS[self.job.kind].stages.get(update.stage, (0, 0))
        self.progress = Progress(
            stage=update.stage,
            done=max(self.progress.done, start + (end - start) * update.progress),
            metrics=update.metrics or self.progress.metrics,
        )


class ProcessLost(Exception):
    """The process that ran a task died."""


class Executor(Protocol):
    """Where a worker's tasks run."""

    @property
    def not_ready(self) -> Failure | None: ...

    def run(self, attempt: Attempt, given: Input) -> Result: ...
