"""A Celery worker: a parent that takes messages and replaces its one child, and the child that runs jobs.

The child holds the only copy of the models. Its Celery task hands each job to a thread and returns as soon as
another thread is free, so that concurrent requests share forward passes and a long one blocks no others.
"""

import logging
import mmap
import os
import signal
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from billiard.util import get_logger
from celery import signals

from models.errors import FewsightError, Unavailable
from workers.jobs.executors.attempt import Executor
from workers.jobs.executors.child_process import ChildProcessExecutor
from workers.jobs.metrics import WorkerMetrics
from workers.jobs.records import TICK_S, Failure, QueueName
from workers.jobs.runners.distributed import TASK, Presence, broker_queue, celery_app
from workers.jobs.stores.redis_store import RedisStore
from workers.jobs.worker import Worker
from workers.settings import Settings

logger = logging.getLogger(__name__)

# After SIGTERM: how long running jobs may go on before they are handed back. Training has its checkpoints.
_DRAIN_S: dict[QueueName, int] = {"inference": 30, "training": 0}
_STUCK_S = 600  # a thread cannot be killed, so the process exits if one hangs for this long
_STOPPING, _FAILED = 0, 1  # places in the memory that parent and child share


def run_worker(url: str, settings: Settings, queue: QueueName) -> int:
    """Work until SIGTERM or SIGINT, and return the exit status."""
    flags = mmap.mmap(-1, 2)
    child = _Child(url, settings, queue, flags)
    app = celery_app(url)

    def take(job_id: str, alone: bool) -> None:
        child.take(job_id, alone=alone)

    app.task(take, name=TASK, shared=False)
    get_logger().propagate = True  # the pool's own log, which reports a child's death
    signals.setup_logging.connect(lambda **_: None, weak=False)  # so that Celery leaves ours in place
    signals.worker_process_init.connect(lambda **_: child.start(), weak=False)
    signals.worker_process_shutdown.connect(lambda **_: child.drain(), weak=False)
    signals.worker_shutting_down.connect(lambda **_: flags.__setitem__(_STOPPING, 1), weak=False)
    worker = app.Worker(
        queues=[broker_queue(queue)],
        pool_cls="prefork",
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return 2 if flags[_FAILED] else int(worker.exitcode or 0)


class _Child:
    """Made in the parent, but all of it runs after the fork."""

    def __init__(self, url: str, settings: Settings, queue: QueueName, flags: mmap.mmap) -> None:
        self._url, self._settings, self._queue, self._flags = url, settings, queue, flags
        self._slots = settings.worker_jobs if queue == "inference" else 1
        self._threads = ThreadPoolExecutor(self._slots, thread_name_prefix="job")
        self._running: set[Future[None]] = set()
        self._stopping = threading.Event()
        self._worker: Worker | None = None

    def start(self) -> None:
        try:
            self._start()
        except Exception as error:  # such as a bad FEWSIGHT_DEVICE, which a new child would meet too
            logger.error("The worker cannot start: %s", error, exc_info=not isinstance(error, FewsightError))
            self._flags[_FAILED] = 1
            os.kill(os.getppid(), signal.SIGTERM)

    def take(self, job_id: str, *, alone: bool) -> None:
        if self._worker is None or self._stopping.is_set():
            return  # a supervisor sends it again
        if alone:
            wait(self._running)
        self._running = {job for job in self._running if not job.done()}
        self._running.add(self._threads.submit(self._worker.execute, job_id))
        if alone or len(self._running) == self._slots:
            wait(self._running, return_when=FIRST_COMPLETED)

    def drain(self) -> None:
        wait(self._running)

    def _start(self) -> None:
        settings, metrics = self._settings, WorkerMetrics()
        if self._queue == "training":
            self._announce(ChildProcessExecutor(settings), metrics)
            return
        from workers.jobs.executors.in_process import InProcessExecutor  # imports torch

        executor = InProcessExecutor(settings, metrics)
        self._announce(executor, metrics)
        executor.load(give_up=self._stopping)

    def _announce(self, executor: Executor, metrics: WorkerMetrics) -> None:
        store = RedisStore(self._url)
        self._worker = worker = Worker(store, self._queue, executor, metrics)
        presence = Presence(store)
        presence.enter(worker.id)

        def beat() -> None:
            while True:
                if worker.overdue_s() > _STUCK_S:
                    logger.error(
                        "A job has ignored its end for %d seconds. Replacing this process.", _STUCK_S
                    )
                    os._exit(1)
                status = worker.status()
                if self._stopping.is_set():
                    status.not_ready = Failure.of(Unavailable("The worker is stopping.", code="no_worker"))
                with suppress(Unavailable):
                    presence.announce(status, self._settings.lease_s)
                time.sleep(TICK_S)

        def stop_when_told() -> None:
            while not self._flags[_STOPPING]:
                time.sleep(0.1)
            self._stopping.set()
            if executor.not_ready:  # it holds no job, and may be in the middle of a long download
                os._exit(0)
            time.sleep(_DRAIN_S[self._queue])
            worker.stop()

        for target in (beat, stop_when_told):
            threading.Thread(target=target, name=target.__name__, daemon=True).start()
