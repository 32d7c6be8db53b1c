"""What differs between the modes: the store, and how a job's id reaches a worker."""

from typing import Protocol

from workers.jobs.records import Job, QueueName, WorkerStatus
from workers.jobs.stores.store import Store
from workers.settings import Settings


class Runner(Protocol):
    @property
    def store(self) -> Store: ...

    def send(self, job: Job) -> None:
        """Ask for `Worker.execute(job.id)`. The message may be lost, or arrive twice."""

    def waiting(self, queue: QueueName) -> set[str]:
        """The ids that have been sent and that no worker has taken yet."""

    def workers(self) -> list[WorkerStatus]:
        """Those that are alive."""

    def clean_up(self) -> None:
        """Remove what is no longer needed. Called about once a second."""

    def close(self) -> None: ...


def open_runner(settings: Settings) -> Runner:
    if settings.redis_url:
        from workers.jobs.runners.distributed import CeleryRunner

        return CeleryRunner(settings.redis_url, settings)
    from workers.jobs.runners.embedded import EmbeddedRunner  # imports torch

    return EmbeddedRunner(settings)
