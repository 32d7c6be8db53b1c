"""The store that API processes and workers share."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import BaseModel
from redis import RedisError
from redis.exceptions import OutOfMemoryError

from models.errors import LimitExceeded, Overloaded, Unavailable
from workers.engine.redis_cache import connect
from workers.jobs.records import FORMAT, KEEP_S, QUEUES, Job, QueueName
from workers.jobs.stores.store import Store
from workers.uploads import Upload

PREFIX = f"fewsight:jobs:{FORMAT}:"
TIMEOUT_S = 5

_ENDED = f"{PREFIX}ended"
_CHUNK_BYTES = 4 * 2**20  # Redis refuses values over 512 MB, and serves no one else while it copies one
_MEMORY_WITHOUT_LIMIT = 8 * 2**30
# How full Redis may be after a write. Records and messages must never be refused, nor results before inputs.
_FULL_FOR_INPUTS, _FULL_FOR_RESULTS = 0.75, 0.95

# KEYS: the record, the unfinished ids of its queue, its owner's offline jobs.
# ARGV: the expected revision, the new revision, the record, the id, seconds to keep it (0: it has not
# ended), whether it is offline, the channel that announces ended jobs.
_SWAP = """
if (redis.call('HGET', KEYS[1], 'revision') or '') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'record', ARGV[3])
if ARGV[6] == '1' then redis.call('SADD', KEYS[3], ARGV[4]) end
if ARGV[5] == '0' then
  redis.call('SADD', KEYS[2], ARGV[4])
  redis.call('PERSIST', KEYS[1])
else
  redis.call('SREM', KEYS[2], ARGV[4])
  redis.call('EXPIRE', KEYS[1], ARGV[5])
  redis.call('PUBLISH', ARGV[7], ARGV[4])
end
return 1
"""


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError:
        raise Unavailable("Redis is out of memory. Try again later.", code="broker_full") from None
    except RedisError as error:
        raise unreachable(error) from None


def unreachable(error: Exception) -> Unavailable:
    return Unavailable(
        f"The Redis server at FEWSIGHT_REDIS_URL cannot be used ({type(error).__name__}). Try again shortly.",
        code="broker_unavailable",
    )


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        self.redis: Any = connect(url, TIMEOUT_S)  # redis-py's types do not say what a command returns
        self._swap = self.redis.register_script(_SWAP)
        self._closed = threading.Event()

    @reaching_redis()
    def get(self, job_id: str) -> Job | None:
        record = self.redis.hget(_record(job_id), "record")
        return Job.model_validate_json(record) if record else None

    @reaching_redis()
    def swap(self, old: Job | None, new: Job) -> bool:
        keys = [_record(new.id), _unfinished(new.queue), _offline(new.owner)]
        keep_s = KEEP_S[new.queue] if new.ended else 0
        change = (old.revision if old else "", new.revision, new.model_dump_json(), new.id, keep_s)
        return bool(self._swap(keys, [*change, int(new.queue == "training"), _ENDED]))

    @reaching_redis()
    def forget(self, job: Job) -> None:
        latest = self.get(job.id) or job
        bundles = map(_bundle, filter(None, (latest.input, latest.claim)))
        self.redis.pipeline().unlink(_record(job.id), *bundles).srem(_unfinished(job.queue), job.id).execute()

    def unfinished(self) -> list[Job]:
        return [job for queue in QUEUES for job in self._members(_unfinished(queue)) if not job.ended]

    @reaching_redis()
    def count_unfinished(self, queue: QueueName) -> int:
        return int(self.redis.scard(_unfinished(queue)))

    def offline_jobs(self, owner: str) -> list[Job]:
        return self._members(_offline(owner))

    def put_input(self, job: Job, request: BaseModel, upload: Upload) -> None:
        used, room = self._memory(_FULL_FOR_INPUTS)
        if upload.size_bytes > room:
            raise LimitExceeded(
                f"The request's images are larger than the {room:,} bytes that this server's Redis can "
                "hold. Split it into smaller requests, or raise Redis's `maxmemory`."
            )
        if used + upload.size_bytes > room:
            raise _full()
        super().put_input(job, request, upload)

    @reaching_redis()
    def put(self, job: Job, bundle: str, parts: Iterable[tuple[str, bytes]]) -> None:
        # A bundle expires by itself, in case the process that should drop it dies.
        waits_s = job.deadline - job.created_at if job.deadline and bundle == job.input else 0
        keep_s = int(waits_s) + KEEP_S[job.queue] + 60
        for number, fields in enumerate(_writes(parts)):
            if number and self._is_full(_FULL_FOR_INPUTS if bundle == job.input else _FULL_FOR_RESULTS):
                raise _full()
            pipeline = self.redis.pipeline(transaction=False)
            pipeline.hset(_bundle(bundle), mapping=fields).expire(_bundle(bundle), keep_s).execute()

    @reaching_redis()
    def read(self, job: Job, bundle: str, part: str) -> bytes | None:
        chunks: list[bytes] = []
        while not chunks or len(chunks[-1]) == _CHUNK_BYTES:
            if (chunk := self.redis.hget(_bundle(bundle), f"{part}:{len(chunks)}")) is None:
                return None
            chunks.append(chunk)
        return b"".join(chunks)

    def drop(self, job: Job, bundle: str) -> None:
        with suppress(RedisError):
            self.redis.unlink(_bundle(bundle))

    def watch(self, on_end: Callable[[str], None]) -> None:
        self.subscribe(_ENDED, lambda job_id: on_end(job_id.decode()))

    def subscribe(self, channel: str, on_message: Callable[[bytes], None]) -> None:
        """Stay subscribed, from a thread, through any restart of the server."""

        def listen() -> None:
            while not self._closed.is_set():
                with suppress(RedisError), self.redis.pubsub(ignore_subscribe_messages=True) as pubsub:
                    pubsub.subscribe(channel)
                    while not self._closed.is_set():
                        if message := pubsub.get_message(timeout=1):
                            on_message(message["data"])
                self._closed.wait(0.2)

        threading.Thread(target=listen, name="subscription", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    @reaching_redis()
    def _members(self, index: str) -> list[Job]:
        """The jobs whose ids are in a set, which loses those that have expired."""
        ids = [member.decode() for member in self.redis.smembers(index)]
        pipeline = self.redis.pipeline(transaction=False)
        for job_id in ids:
            pipeline.hget(_record(job_id), "record")
        records = pipeline.execute()
        if gone := [job_id for job_id, record in zip(ids, records, strict=True) if record is None]:
            self.redis.srem(index, *gone)
        return [Job.model_validate_json(record) for record in records if record]

    def _is_full(self, share: float) -> bool:
        used, room = self._memory(share)
        return used > room

    @reaching_redis()
    def _memory(self, share: float) -> tuple[int, int]:
        """The bytes in use, and that share of the most that may be."""
        memory = self.redis.info("memory")
        return memory["used_memory"], int(share * (memory.get("maxmemory") or _MEMORY_WITHOUT_LIMIT))


def _writes(parts: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, memoryview]]:
    """Parts cut into chunks, of which the last is always short, and gathered into writes of about a chunk."""
    fields: dict[str, memoryview] = {}
    size = 0
    for part, data in parts:
        for number, start in enumerate(range(0, len(data) + 1, _CHUNK_BYTES)):
            fields[f"{part}:{number}"] = chunk = memoryview(data)[start : start + _CHUNK_BYTES]
            size += len(chunk)
            if size >= _CHUNK_BYTES:
                yield fields
                fields, size = {}, 0
    if fields:
        yield fields


def _full() -> Overloaded:
    return Overloaded("Redis is full of waiting work. Send this request again after Retry-After seconds.")


def _record(job_id: str) -> str:
    return f"{PREFIX}record:{job_id}"


def _bundle(name: str) -> str:
    return f"{PREFIX}bundle:{name}"


def _unfinished(queue: QueueName) -> str:
    return f"{PREFIX}unfinished:{queue}"


def _offline(owner: str) -> str:
    return f"{PREFIX}offline:{owner}"
