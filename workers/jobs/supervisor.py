"""Makes sure that every job ends: it sends lost jobs again, and fails those that are out of time.

Every API process runs its own. It measures how long a record has been unchanged by counting sweeps, not by
clocks, so hosts need not agree on the time, and no lease runs out while the store is unavailable.
"""

import logging
import threading
import time

from models.errors import FewsightError, Unavailable
from workers.jobs.records import LOADING, QUEUES, Job, WorkerStatus
from workers.jobs.runners.runner import Runner
from workers.settings import Settings

logger = logging.getLogger(__name__)

SWEEP_S = 0.5
_GRACE_S = 2  # for a message in transit, or a worker that is connecting again


class Supervisor:
    def __init__(self, runner: Runner, settings: Settings) -> None:
        self._runner, self._settings = runner, settings
        self._unchanged_s: dict[str, float] = {}  # by revision
        self._no_worker_s = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def sweep(self) -> None:
        runner = self._runner
        runner.clean_up()
        jobs, workers = runner.store.unfinished(), runner.workers()
        waiting = set().union(*map(runner.waiting, QUEUES))
        alive = {worker.id for worker in workers}
        not_ready = why_not_ready(workers)
        has_worker = not_ready is None or not_ready.code == LOADING
        self._no_worker_s = 0 if has_worker else self._no_worker_s + SWEEP_S
        self._unchanged_s = {
            job.revision: 0
            if job.id in waiting and job.state == "queued"
            else self._unchanged_for_s(job) + SWEEP_S
            for job in jobs
        }
        for job in sorted(jobs, key=lambda job: job.created_at):
            if job.deadline is not None and job.deadline < time.time():
                self._fail(job, deadline_exceeded(self._settings))
            elif job.state == "running":
                if self._unchanged_for_s(job) > (self._settings.lease_s if job.worker in alive else _GRACE_S):
                    self._requeue(job)
            elif not_ready and not job.kept and self._no_worker_s > self._settings.lease_s:
                self._fail(job, not_ready)
            elif self._unchanged_for_s(job) > _GRACE_S:
                self._send(job)

    def _watch(self) -> None:
        unavailable = False
        while not self._stopping.wait(SWEEP_S):
            try:
                self.sweep()
                unavailable = False
            except Unavailable as error:
                self._unchanged_s = {}
                if not unavailable:
                    logger.error(error.detail)
                unavailable = True
            except Exception:
                logger.exception("A sweep of the jobs failed")

    def _unchanged_for_s(self, job: Job) -> float:
        return self._unchanged_s.get(job.revision, 0)

    def _fail(self, seen: Job, error: FewsightError) -> None:
        self._runner.store.update(seen.id, lambda job: job.failed(error) if job.input == seen.input else job)

    def _requeue(self, seen: Job) -> None:
        logger.warning("A job's worker is gone", extra={"fields": {"job": seen.id, "worker": seen.worker}})
        job = self._runner.store.update(
            seen.id, lambda job: job.lost(seen.claim) if job.revision == seen.revision else job
        )
        if job and job.state == "queued":
            self._send(job)

    def _send(self, job: Job) -> None:
        self._unchanged_s.pop(job.revision, None)
        self._runner.send(job)


def why_not_ready(workers: list[WorkerStatus]) -> FewsightError | None:
    """None if some worker would answer a request now."""
    reasons = [worker.not_ready for worker in workers if worker.queue == "inference"]
    if None in reasons:
        return None
    if reasons:
        return min(filter(None, reasons), key=lambda reason: reason.code != LOADING).error()
    return Unavailable("No worker is running. Start one with `fewsight worker`.", code="no_worker")


def deadline_exceeded(settings: Settings) -> Unavailable:
    return Unavailable(
        f"The request was not answered within {settings.deadline_s} seconds. Send it again later, or split "
        "it into smaller requests.",
        code="deadline_exceeded",
    )
