"""Where jobs are kept: their records, and bundles of bytes that hold their inputs and results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter

from models.errors import Unavailable
from workers.jobs.kinds import KINDS
from workers.jobs.records import Failure, Job, QueueName
from workers.uploads import Upload, unknown_digest

RESULT = "result"

_REQUEST = "request"
_REJECTED = "rejected"
_FAILURES = TypeAdapter(dict[str, Failure])


@dataclass(frozen=True)
class Input:
    request: BaseModel
    read_image: Callable[[str], bytes]


class Store(ABC):
    """Safe to call from many threads. Any call may raise `Unavailable`."""

    @abstractmethod
    def get(self, job_id: str) -> Job | None: ...

    @abstractmethod
    def swap(self, old: Job | None, new: Job) -> bool:
        """Write `new` if the stored record is still `old`."""

    @abstractmethod
    def forget(self, job: Job) -> None:
        """Remove the record and its bundles."""

    @abstractmethod
    def unfinished(self) -> list[Job]: ...

    @abstractmethod
    def count_unfinished(self, queue: QueueName) -> int: ...

    @abstractmethod
    def offline_jobs(self, owner: str) -> list[Job]:
        """The owner's jobs of the training queue, in any order."""

    @abstractmethod
    def put(self, job: Job, bundle: str, parts: Iterable[tuple[str, bytes]]) -> None: ...

    @abstractmethod
    def read(self, job: Job, bundle: str, part: str) -> bytes | None: ...

    @abstractmethod
    def drop(self, job: Job, bundle: str) -> None: ...

    @abstractmethod
    def watch(self, on_end: Callable[[str], None]) -> None:
        """Have `on_end` called, from any thread, with the id of each job that ends. Some may be missed."""

    @abstractmethod
    def close(self) -> None: ...

    def update(self, job_id: str, change: Callable[[Job], Job]) -> Job | None:
        """Apply `change` atomically, and return the record as it then is."""
        while (old := self.get(job_id)) is not None:
            new = change(old)
            if new is old:
                return old
            if self.swap(old, new):
                if new.ended:
                    self.drop(new, new.input)
                return new
        return None

    def put_input(self, job: Job, request: BaseModel, upload: Upload) -> None:
        def parts() -> Iterator[tuple[str, bytes]]:
            yield _REQUEST, dump_request(request)
            failures = {digest: Failure.of(error) for digest, error in upload.rejected.items()}
            yield _REJECTED, _FAILURES.dump_json(failures)
            yield from ((digest, upload.read(digest)) for digest in upload)

        try:
            self.put(job, job.input, parts())
        except Exception:
            self.drop(job, job.input)
            raise

    def input(self, job: Job) -> Input:
        """Images are fetched one by one, and only when the task asks for them."""
        rejected = _FAILURES.validate_json(self._require(job, job.input, _REJECTED))

        def read_image(digest: str) -> bytes:
            if digest in rejected:
                raise rejected[digest].error()
            if (data := self.read(job, job.input, digest)) is not None:
                return data
            self._require(job, job.input, _REJECTED)  # if the whole bundle is lost, report that
            raise unknown_digest()

        request = KINDS[job.kind].request.model_validate_json(self._require(job, job.input, _REQUEST))
        return Input(request, read_image)

    def result(self, job: Job) -> bytes:
        return self._require(job, job.claim or "", RESULT)

    def _require(self, job: Job, bundle: str, part: str) -> bytes:
        if (data := self.read(job, bundle, part)) is None:
            raise Unavailable("The job's data is gone from the job store. Send it again.", code="job_lost")
        return data


def dump_request(request: BaseModel) -> bytes:
    """Fields that were left out stay out, because a PATCH tells null from absent."""
    return request.__pydantic_serializer__.to_json(request, exclude_unset=True, by_alias=True)
