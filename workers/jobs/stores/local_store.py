"""The embedded mode's store. A job whose client waits stays in memory; a kept job is also on disk."""

import functools
import itertools
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from models.errors import Unavailable
from models.files import atomic_write
from workers.jobs.records import FORMAT, KEEP_S, QUEUES, Job, QueueName
from workers.jobs.stores.store import Input, Store
from workers.uploads import Upload

logger = logging.getLogger(__name__)

_RECORD = "job.json"
_EXPIRY_INTERVAL_S = 60


class LocalStore(Store):
    """A kept job has the folder `jobs/FORMAT/SERVER/QUEUE/ID`, with a subfolder for each bundle."""

    def __init__(self, home: Path) -> None:
        self._root = home / "jobs" / FORMAT
        self._lock = threading.RLock()
        self._jobs: dict[str, Job] = {}  # all but the kept jobs that have ended
        self._inputs: dict[str, Input] = {}
        self._parts: dict[str, dict[str, bytes]] = {}
        self._on_end: Callable[[str], None] = lambda job_id: None
        self._server_lock: FileLock | None = None
        self._next_expiry = 0.0
        with suppress(OSError):  # a read-only home still serves requests that wait
            records = (_load(path) for path in self._folder.glob(f"*/*/{_RECORD}"))
            self._jobs = {job.id: job for job in records if job and not job.ended}

    def get(self, job_id: str) -> Job | None:
        if job := self._jobs.get(job_id):
            return job
        if self._server_lock is None:
            return None
        return next(filter(None, (_load(self._folder / queue / job_id / _RECORD) for queue in QUEUES)), None)

    def swap(self, old: Job | None, new: Job) -> bool:
        with self._lock:
            current = self.get(new.id)
            if (current and current.revision) != (old and old.revision):
                return False
            saved = new.kept and (old is None or old.state != new.state) and self._save(old, new)
            self._jobs[new.id] = new
            if saved and new.ended:
                del self._jobs[new.id]
        if new.ended:
            self._on_end(new.id)
        return True

    def forget(self, job: Job) -> None:
        with self._lock:
            latest = self._jobs.pop(job.id, job)
        for bundle in filter(None, (latest.input, latest.claim)):
            self.drop(job, bundle)

    def unfinished(self) -> list[Job]:
        with self._lock:
            return [job for job in self._jobs.values() if not job.ended]

    def count_unfinished(self, queue: QueueName) -> int:
        return sum(job.queue == queue for job in self.unfinished())

    def offline_jobs(self, owner: str) -> list[Job]:
        folders = self._folder.glob("training/*") if self._server_lock else ()
        return [job for folder in folders if (job := self.get(folder.name)) and job.owner == owner]

    def put_input(self, job: Job, request: BaseModel, upload: Upload) -> None:
        if job.kept:
            super().put_input(job, request, upload)
        else:
            self._inputs[job.input] = Input(request, upload.read)

    def input(self, job: Job) -> Input:
        return self._inputs.get(job.input) or super().input(job)

    def put(self, job: Job, bundle: str, parts: Iterable[tuple[str, bytes]]) -> None:
        if not job.kept:
            self._parts[bundle] = dict(parts)
            return
        with _writing():
            folder = self._job_folder(job) / bundle
            folder.mkdir(parents=True, exist_ok=True)
            for part, data in parts:
                (folder / part).write_bytes(data)

    def read(self, job: Job, bundle: str, part: str) -> bytes | None:
        if not job.kept:
            return self._parts.get(bundle, {}).get(part)
        with suppress(FileNotFoundError):
            return (self._job_folder(job) / bundle / part).read_bytes()
        return None

    def drop(self, job: Job, bundle: str) -> None:
        self._inputs.pop(bundle, None)
        self._parts.pop(bundle, None)
        if job.kept and self._server_lock:
            shutil.rmtree(self._job_folder(job) / bundle, ignore_errors=True)

    def watch(self, on_end: Callable[[str], None]) -> None:
        self._on_end = on_end

    def close(self) -> None:
        if self._server_lock:
            self._server_lock.release()

    def expire(self) -> None:
        """Remove the folders of jobs that ended long enough ago. Cheap to call often."""
        if self._server_lock is None or time.monotonic() < self._next_expiry:
            return
        self._next_expiry = time.monotonic() + _EXPIRY_INTERVAL_S
        for queue in QUEUES:
            for folder in self._folder.glob(f"{queue}/*"):
                with self._lock, suppress(OSError):
                    job = self._jobs.get(folder.name)
                    if (job is None or job.ended) and folder.stat().st_mtime + KEEP_S[queue] < time.time():
                        self._jobs.pop(folder.name, None)
                        shutil.rmtree(folder)

    @functools.cached_property
    def _folder(self) -> Path:
        """The first that no other server holds: two servers may share a home, but never a job."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for number in itertools.count():
            lock = FileLock(self._root / f"{number}.lock", thread_local=False)
            with suppress(Timeout):
                lock.acquire(blocking=False)
                break
        self._server_lock = lock
        return self._root / str(number)

    def _job_folder(self, job: Job) -> Path:
        return self._folder / job.queue / job.id

    def _save(self, old: Job | None, new: Job) -> bool:
        """A full disk refuses a new job, but must not hide how an accepted one ended."""
        try:
            with _writing(), atomic_write(self._job_folder(new) / _RECORD) as path:
                path.write_text(new.model_dump_json(), "utf-8")
        except Unavailable as error:
            if old is None:
                raise
            logger.warning(error.detail)
            return False
        return True


def _load(path: Path) -> Job | None:
    try:
        return Job.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        logger.warning("The job record %s is damaged, and is ignored.", path)
        return None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"The job cannot be written to FEWSIGHT_HOME ({error.strerror}). Make room there, and try again.",
            code="disk_full",
        ) from error
