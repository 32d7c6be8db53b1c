"""A job's record, and every change that can happen to it.

A change is a pure function from one record to the next, which returns its argument when it does not apply.
`Store.update` applies it atomically, so workers, supervisors and clients can race freely.
"""

import time
import uuid
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from models import errors
from workers.schemas.items import ErrorFields

QueueName = Literal["inference", "training"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

QUEUES: tuple[QueueName, ...] = ("inference", "training")
LOADING = "not_ready"  # the code of a worker that will be ready by itself
FORMAT = "v1"  # part of every key and path that holds a record
TICK_S = 0.5  # between renewals of a lease; each saves the progress and checks for cancellation
MAX_ATTEMPTS: dict[QueueName, int] = {"inference": 3, "training": 2}
KEEP_S: dict[QueueName, int] = {"inference": 3600, "training": 30 * 86400}  # after a job has ended


def new_token() -> str:
    return uuid.uuid4().hex


class Failure(ErrorFields):
    """An error that can cross processes."""

    category: str  # a class of `models.errors`

    @classmethod
    def of(cls, error: errors.FewsightError, **more: object) -> Self:
        category = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return super().of(error, category=category.__name__)

    def error(self) -> errors.FewsightError:
        category: type[errors.FewsightError] = getattr(errors, self.category)
        return category(self.detail, code=self.code, location=self.location, reason=self.reason)


class Progress(BaseModel):
    stage: str | None = None
    done: float = 0  # of the whole job
    metrics: dict[str, Any] = {}


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    kind: str
    queue: QueueName
    owner: str
    name: str | None = None  # of what the job builds
    accept: str
    status: int  # of the response, when the job succeeds
    request_id: str = ""
    fingerprint: str = ""  # of the request, when it came with an Idempotency-Key
    kept: bool  # whether it outlives the client's connection
    input: str = Field(default_factory=new_token)  # names the stored request and images
    created_at: float = Field(default_factory=time.time)
    deadline: float | None = None

    revision: str = Field(default_factory=new_token)  # new at every change, so it doubles as the lease
    state: State = "queued"
    attempts: int = 0
    claim: str | None = None  # identifies the current attempt, and names its stored result
    worker: str | None = None
    started_at: float | None = None
    finished_at: float | None = None
    progress: Progress = Progress()
    failure: Failure | None = None
    media_type: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def held_by(self, claim: str | None) -> bool:
        return self.state == "running" and self.claim == claim

    def claimed(self, claim: str, worker: str) -> "Job":
        if self.state != "queued":
            return self
        return self._with(
            state="running", claim=claim, worker=worker, attempts=self.attempts + 1, started_at=time.time()
        )

    def renewed(self, claim: str, progress: Progress) -> "Job":
        return self._with(progress=progress) if self.held_by(claim) else self

    def succeeded(self, claim: str, media_type: str) -> "Job":
        if not self.held_by(claim):
            return self
        progress = Progress(done=1, metrics=self.progress.metrics)
        return self._end("succeeded", media_type=media_type, progress=progress)

    def failed(self, error: errors.FewsightError) -> "Job":
        return self if self.ended else self._end("failed", failure=Failure.of(error))

    def cancelled(self) -> "Job":
        failure = Failure.of(errors.Cancelled("The job was cancelled."))
        return self if self.ended else self._end("cancelled", failure=failure)

    def handed_back(self, claim: str) -> "Job":
        """Its worker is shutting down cleanly, so the attempt does not count."""
        return self._with(state="queued", attempts=self.attempts - 1) if self.held_by(claim) else self

    def lost(self, claim: str | None) -> "Job":
        """The process that ran it has died."""
        if not self.held_by(claim):
            return self
        if self.attempts < MAX_ATTEMPTS[self.queue]:
            return self._with(state="queued")
        detail = (
            f"The process that ran this job died on each of {self.attempts} tries, perhaps for want of "
            "memory. Send it again; if that fails too, split it up to find the input at fault."
        )
        return self.failed(errors.Unavailable(detail, code="worker_lost"))

    def _end(self, state: State, **changes: Any) -> "Job":
        return self._with(state=state, finished_at=time.time(), **changes)

    def _with(self, **changes: Any) -> "Job":
        return self.model_copy(update=changes | {"revision": new_token()})


class WorkerStatus(BaseModel):
    id: str
    queue: QueueName
    not_ready: Failure | None
    metrics: str  # in Prometheus's text format


def loading(download: str | None = None) -> Failure:
    detail = " ".join(filter(None, ("The models are loading.", download)))
    return Failure.of(errors.Unavailable(detail, code=LOADING))
