"""Executes jobs by their ids, the same way in both modes."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from models.errors import Unavailable
from workers import logs
from workers.jobs.executors.attempt import Attempt, Executor, ProcessLost
from workers.jobs.metrics import WorkerMetrics
from workers.jobs.records import TICK_S, Job, QueueName, WorkerStatus, new_token
from workers.jobs.stores.store import RESULT, Store

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store, queue: QueueName, executor: Executor, metrics: WorkerMetrics) -> None:
        self.id = f"{socket.gethostname()}:{os.getpid()}:{new_token()[:6]}"
        self._store, self._queue, self._executor, self._metrics = store, queue, executor, metrics
        self._attempts: dict[str, Attempt] = {}  # by claim
        self._stopping = threading.Event()
        threading.Thread(target=self._renew_leases, name="leases", daemon=True).start()

    def status(self) -> WorkerStatus:
        return WorkerStatus(
            id=self.id, queue=self._queue, not_ready=self._executor.not_ready, metrics=self._metrics.text()
        )

    def execute(self, job_id: str) -> None:
        """Run the job if it is still queued. So a message that comes twice, or too late, does no harm."""
        if self._stopping.is_set():
            return
        claim = new_token()
        with suppress(Unavailable):  # the store is unavailable; a supervisor sends the job again
            job = self._store.update(job_id, lambda job: job.claimed(claim, self.id))
            if job is None or not job.held_by(claim):
                return
            self._attempts[claim] = attempt = Attempt(job)
            try:
                with logs.request_id(job.request_id):
                    self._complete(attempt, claim)
            finally:
                del self._attempts[claim]

    def overdue_s(self) -> float:
        """The longest that a task which must stop has run since its lease was last renewed."""
        stopping = (each for each in list(self._attempts.values()) if each.stop_requested.is_set())
        return max((time.monotonic() - each.renewed_at for each in stopping), default=0)

    def stop(self) -> None:
        """Take no more jobs, and have each running one handed back at its next report."""
        self._stopping.set()
        for attempt in list(self._attempts.values()):
            attempt.stop_requested.set()

    def _complete(self, attempt: Attempt, claim: str) -> None:
        job, started = attempt.job, time.perf_counter()
        change = self._outcome(attempt, claim)
        ended = self._with_retries(
            lambda: self._store.update(job.id, lambda job: change(job.renewed(claim, attempt.progress)))
        )
        ours = ended is not None and ended.claim == claim
        state = ended.state if ended and ours else "cancelled"
        if state != "succeeded":
            self._store.drop(job, claim)
        seconds = time.perf_counter() - started
        self._metrics.observe(job, state, seconds, attempt.timings_ms)
        fields = {"job": job.id, "kind": job.kind, "state": state, "attempt": job.attempts}
        logger.info("job", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})

    def _outcome(self, attempt: Attempt, claim: str) -> Callable[[Job], Job]:
        """Run the task, store its result, and return the change to make to the record."""
        try:
            result = self._executor.run(attempt, self._store.input(attempt.job))
            self._with_retries(lambda: self._store.put(attempt.job, claim, [(RESULT, result.body)]))
        except ProcessLost:
            stopping = self._stopping.is_set()
            return lambda job: job.handed_back(claim) if stopping else job.lost(claim)
        except Exception as error:
            failure = attempt.explain(error)
            if attempt.stop_requested.is_set() or failure.code == "broker_unavailable":
                return lambda job: job.handed_back(claim)
            return lambda job: job.failed(failure) if job.held_by(claim) else job
        return lambda job: job.succeeded(claim, result.media_type)

    def _with_retries(self, write: Callable[[], T]) -> T:
        """Retry while the store restarts, so that finished work is not lost."""
        while True:
            try:
                return write()
            except Unavailable as error:
                if error.code != "broker_unavailable" or self._stopping.wait(TICK_S):
                    raise

    def _renew_leases(self) -> None:
        while not self._stopping.wait(TICK_S):
            with suppress(Unavailable):
                for claim, attempt in list(self._attempts.items()):
                    self._renew(claim, attempt)

    def _renew(self, claim: str, attempt: Attempt) -> None:
        job = self._store.update(attempt.job.id, lambda job: job.renewed(claim, attempt.progress))
        if job and job.held_by(claim):
            attempt.renewed_at = time.monotonic()
        else:
            attempt.stop_requested.set()
