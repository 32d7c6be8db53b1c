"""Sends the ids of jobs to Celery workers. Imports no torch.

Celery only delivers. What became of a job is in its record, because a message can vanish with a worker, and
Celery cannot tell an unknown id from a waiting one.
"""

import json

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from workers.jobs.records import MAX_ATTEMPTS, QUEUES, Job, QueueName, WorkerStatus
from workers.jobs.stores.redis_store import PREFIX, TIMEOUT_S, RedisStore, reaching_redis, unreachable
from workers.settings import Settings

TASK = "fewsight.execute"

_WORKERS = f"{PREFIX}workers"


def celery_app(url: str, pool_size: int = 10) -> Celery:
    app = Celery("fewsight", broker=url, set_as_current=False, fixups=[])
    app.conf.update(
        broker_read_url=url,  # these override a CELERY_BROKER_URL that was meant for another program
        broker_write_url=url,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_pool_limit=pool_size,
        broker_connection_max_retries=None,
        broker_transport_options={
            # Supervisors resend what is lost. With acknowledgements kept in Redis, one that fails across a
            # restart leaves the worker marked as busy, and it never takes a message again.
            "ack_emulation": False,
            # Without these, sending to a frozen Redis blocks for ever.
            "socket_timeout": TIMEOUT_S,
            "socket_connect_timeout": TIMEOUT_S,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        broker_use_ssl={"ssl_cert_reqs": "required"} if url.startswith("rediss:") else False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # moot with early acks, but warns if unset
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_pool_start_method="fork",  # safe, even for CUDA, because the parent never imports torch
        worker_proc_alive_timeout=365 * 86400,  # a child takes no job until it has its models
    )
    return app


def broker_queue(queue: QueueName) -> str:
    return f"{PREFIX}queue:{queue}"


class Presence:
    """A worker is alive while it holds a subscription and keeps its status fresh.

    The first ends the moment its process dies. The second ends when it freezes or its machine is cut off.
    """

    def __init__(self, store: RedisStore) -> None:
        self._store = store

    def enter(self, worker_id: str) -> None:
        self._store.subscribe(_status(worker_id), lambda message: None)

    @reaching_redis()
    def announce(self, status: WorkerStatus, fresh_s: int) -> None:
        pipeline = self._store.redis.pipeline()
        pipeline.set(_status(status.id), status.model_dump_json(), ex=fresh_s)
        pipeline.sadd(_WORKERS, status.id).execute()

    @reaching_redis()
    def workers(self) -> list[WorkerStatus]:
        redis = self._store.redis
        if not (ids := sorted(member.decode() for member in redis.smembers(_WORKERS))):
            return []
        keys = list(map(_status, ids))
        statuses, listeners = redis.pipeline(transaction=False).mget(keys).pubsub_numsub(*keys).execute()
        if gone := [worker_id for worker_id, status in zip(ids, statuses, strict=True) if status is None]:
            redis.srem(_WORKERS, *gone)
        return [
            WorkerStatus.model_validate_json(status)
            for status, (_, count) in zip(statuses, listeners, strict=True)
            if status and count
        ]


class CeleryRunner:
    def __init__(self, url: str, settings: Settings) -> None:
        self.store = RedisStore(url)
        self._app = celery_app(url, settings.max_pending)
        self._presence = Presence(self.store)

    def send(self, job: Job) -> None:
        # A job's last try runs alone. So only the job that kills workers fails, not others with it.
        alone = job.attempts == MAX_ATTEMPTS[job.queue] - 1
        try:
            self._app.send_task(
                TASK, (job.id, alone), task_id=job.id, queue=broker_queue(job.queue), ignore_result=True
            )
        except (KombuError, RedisError, OSError) as error:
            raise unreachable(error) from None

    def waiting(self, queue: QueueName) -> set[str]:
        return set(self._messages(queue).values())

    def workers(self) -> list[WorkerStatus]:
        return self._presence.workers()

    @reaching_redis()
    def clean_up(self) -> None:
        """Withdraw the messages of dropped jobs, which would pile up while no worker runs."""
        for queue in QUEUES:
            if messages := self._messages(queue):
                wanted = {job.id for job in self.store.unfinished()}  # a record is older than its message
                for message, job_id in messages.items():
                    if job_id not in wanted:
                        self.store.redis.lrem(broker_queue(queue), 1, message)

    def close(self) -> None:
        self.store.close()

    @reaching_redis()
    def _messages(self, queue: QueueName) -> dict[bytes, str]:
        messages = self.store.redis.lrange(broker_queue(queue), 0, -1)
        return {message: json.loads(message)["headers"]["id"] for message in messages}


def _status(worker_id: str) -> str:
    return f"{PREFIX}worker:{worker_id}"
