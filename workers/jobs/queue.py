"""The API's side of jobs, in both modes: submit one, wait for it, look it up, cancel it."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel

from models.errors import InvalidInput, NotFound, Overloaded, Unavailable
from workers.jobs.kinds import KINDS
from workers.jobs.records import Job, new_token
from workers.jobs.runners.runner import Runner
from workers.jobs.stores.store import dump_request
from workers.jobs.supervisor import Supervisor, deadline_exceeded
from workers.settings import Settings
from workers.uploads import Upload

T = TypeVar("T")

_POLL_S = 1  # the notice of a job's end can be lost with a connection


class JobQueue:
    """Create it, and call it, on the event loop."""

    def __init__(self, runner: Runner, settings: Settings) -> None:
        self.runner, self._store, self._settings = runner, runner.store, settings
        self._loop = asyncio.get_running_loop()
        # A thread for each request, so that none waits for others' timeouts when the store is frozen.
        self._threads = ThreadPoolExecutor(settings.max_pending + 8, thread_name_prefix="job-store")
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._store.watch(self._on_end)
        self._supervisor = Supervisor(runner, settings)
        self._supervisor.start()

    def close(self) -> None:
        self._supervisor.stop()
        self._threads.shutdown()
        self.runner.close()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a call that may block on the store."""
        return await self._loop.run_in_executor(self._threads, function, *arguments)

    def draft(self, kind: str, owner: str, idempotency_key: str | None, **fields: Any) -> Job:
        """The record of a job that is yet to be submitted. An Idempotency-Key decides its id."""
        queue, job_id = KINDS[kind].queue, new_token()
        if idempotency_key is not None:
            job_id = hashlib.sha256(f"{owner}:{idempotency_key}".encode()).hexdigest()[: len(job_id)]
        deadline = time.time() + self._settings.deadline_s if queue == "inference" else None
        return Job(id=job_id, kind=kind, queue=queue, owner=owner, deadline=deadline, **fields)

    async def submit(self, job: Job, request: BaseModel, upload: Upload) -> Job:
        """Store and send the job, unless the same one is known under its id: that one is returned."""
        return await self.call(self._submit, job, request, upload)

    async def wait(self, job: Job) -> Job | None:
        """The record once the job has ended, or None if the store has lost it."""
        ended = asyncio.Event()
        waiters = self._waiters.setdefault(job.id, set())
        waiters.add(ended)
        reached = time.monotonic()
        try:
            while True:
                ended.clear()
                try:
                    latest = await self.call(self._store.get, job.id)
                    reached = time.monotonic()
                    if latest is None or latest.ended:
                        return latest
                except Unavailable:
                    if time.monotonic() - reached > self._settings.lease_s:
                        raise
                    if job.deadline is not None and job.deadline < time.time():
                        raise deadline_exceeded(self._settings) from None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_S):
                        await ended.wait()
        finally:
            waiters.remove(ended)
            if not waiters:
                del self._waiters[job.id]

    async def result(self, job: Job) -> bytes:
        """The body of an ended job's answer. Raises its error, if it had one."""
        if job.failure:
            raise job.failure.error()
        return await self.call(self._store.result, job)

    def forget(self, job: Job) -> None:
        """Without waiting. A worker that holds the job drops it at its next renewal."""
        self._threads.submit(self._store.forget, job)

    async def find(self, job_id: str, owner: str) -> Job:
        job = await self.call(self._store.get, job_id) if job_id.isalnum() and len(job_id) < 99 else None
        if job is None or job.owner != owner:
            raise NotFound(
                f"There is no job {job_id[:64]!r} for this API key. Check the id; an ended job is kept for "
                "an hour, or for 30 days if it came from POST /jobs.",
                code="unknown_job",
            )
        return job

    async def cancel(self, job_id: str, owner: str) -> Job:
        job = await self.find(job_id, owner)
        return await self.call(self._store.update, job.id, Job.cancelled) or job.cancelled()

    async def offline_jobs(self, owner: str) -> list[Job]:
        """Newest first."""
        return sorted(await self.call(self._store.offline_jobs, owner), key=lambda job: -job.created_at)

    def _submit(self, job: Job, request: BaseModel, upload: Upload) -> Job:
        earlier = None
        if job.kept:
            fingerprint = hashlib.sha256(f"{job.kind} {job.accept} ".encode() + dump_request(request))
            job = job.model_copy(update={"fingerprint": fingerprint.hexdigest()})
            if (earlier := self._store.get(job.id)) is not None:
                if not _should_run_again(earlier, job):
                    return earlier
                job = job.model_copy(update={"input": earlier.input})  # what it wrote is not written twice
        if self._store.count_unfinished(job.queue) >= self._settings.max_pending:
            raise overloaded()
        self._store.put_input(job, request, upload)
        if not self._store.swap(earlier, job):  # the same Idempotency-Key came twice at once
            if earlier is None:
                self._store.drop(job, job.input)
            return self._submit(job, request, upload)
        with suppress(Unavailable):  # it is stored, so a supervisor will send it
            self.runner.send(job)
        return job

    def _on_end(self, job_id: str) -> None:
        for ended in tuple(self._waiters.get(job_id, ())):
            self._loop.call_soon_threadsafe(ended.set)


def overloaded() -> Overloaded:
    return Overloaded("Too many requests are waiting. Send this one again after Retry-After seconds.")


def _should_run_again(earlier: Job, job: Job) -> bool:
    """A retry runs the job again if its first run ended in an error that asked for a retry."""
    if earlier.fingerprint != job.fingerprint:
        raise InvalidInput(
            "This Idempotency-Key came with another request before. Use a new key for each request.",
            code="idempotency_key_reused",
        )
    return earlier.failure is not None and isinstance(earlier.failure.error(), Unavailable | Overloaded)
