"""Runs jobs from threads of the API's own process."""

import threading
from concurrent.futures import ThreadPoolExecutor

from models.backbones.weights import download_status
from workers.jobs.executors.child_process import ChildProcessExecutor
from workers.jobs.executors.in_process import InProcessExecutor
from workers.jobs.metrics import WorkerMetrics
from workers.jobs.records import QUEUES, Job, QueueName, WorkerStatus
from workers.jobs.stores.local_store import LocalStore
from workers.jobs.worker import Worker
from workers.settings import Settings


class EmbeddedRunner:
    def __init__(self, settings: Settings) -> None:
        self.store = LocalStore(settings.home)
        metrics = WorkerMetrics()
        self._executor = InProcessExecutor(settings, metrics)
        self._workers = {
            "inference": Worker(self.store, "inference", self._executor, metrics),
            "training": Worker(self.store, "training", ChildProcessExecutor(settings), WorkerMetrics()),
        }
        self._threads = {
            "inference": ThreadPoolExecutor(settings.worker_jobs, thread_name_prefix="job"),
            "training": ThreadPoolExecutor(1, thread_name_prefix="offline-job"),
        }
        self._waiting: dict[QueueName, set[str]] = {queue: set() for queue in QUEUES}
        self._closing = threading.Event()
        self._loader = threading.Thread(target=self._executor.load, args=(self._closing,), daemon=True)
        self._loader.start()

    def send(self, job: Job) -> None:
        self._waiting[job.queue].add(job.id)
        self._threads[job.queue].submit(self._execute, job.queue, job.id)

    def waiting(self, queue: QueueName) -> set[str]:
        return self._waiting[queue].copy()

    def workers(self) -> list[WorkerStatus]:
        return [worker.status() for worker in self._workers.values()]

    def clean_up(self) -> None:
        self.store.expire()

    def close(self) -> None:
        """Kept jobs that have not ended go on at the next start."""
        self._closing.set()
        for worker in self._workers.values():
            worker.stop()
        for threads in self._threads.values():
            threads.shutdown()
        while self._loader.is_alive() and not download_status():  # a download goes on at the next start
            self._loader.join(0.1)
        self._executor.close()
        self.store.close()

    def _execute(self, queue: QueueName, job_id: str) -> None:
        self._waiting[queue].discard(job_id)
        self._workers[queue].execute(job_id)
