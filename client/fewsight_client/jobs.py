"""`client.jobs`: training, base sets and evaluations, on data in the server's FEWSIGHT_DATASETS."""

import builtins
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from fewsight_client.errors import Problem
from fewsight_client.progress import measuring
from fewsight_client.runtimes import blocking
from fewsight_client.session import Call, Resource, id_of

Kind = Literal["pretrain", "meta_train", "base_set", "evaluate"]

_FIRST_POLL_S, _LONGEST_POLL_S = 0.1, 2


@dataclass(frozen=True)
class Job:
    """A job as it was when the server answered. `progress` runs from 0 to 1."""

    id: str
    kind: str
    name: str | None
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str | None
    progress: float
    metrics: dict[str, Any]
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    result: dict[str, Any] | None


class AsyncJobs(Resource):
    async def start(self, /, kind: Kind, **fields: Any) -> Job:
        """Start a job. `fields` are those of POST /jobs for that kind, such as `data` and `name`."""
        return await self._session.fetch(Job, Call("POST", "/jobs", {"kind": kind, **fields}, keyed=True))

    async def get(self, job: str | Job) -> Job:
        """The job as it is now."""
        return await self._session.fetch(Job, Call("GET", _path(job)))

    async def list(self, kind: Kind | None = None, *, limit: int = 100) -> builtins.list[Job]:
        """This API key's jobs, newest first and without their results."""
        call = Call("GET", "/jobs", params={"kind": kind, "limit": limit})
        return await self._session.fetch_list(Job, call, "jobs")

    async def wait(self, job: str | Job, *, timeout_s: float | None = None) -> dict[str, Any]:
        """Return the job's result, or raise its error. A `TimeoutError` leaves the job running."""
        deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        pause = _FIRST_POLL_S
        with measuring(self._session.config.progress, 100, "%") as meter:
            while True:
                now = await self._session.fetch(Job, Call("GET", _path(job)))
                meter.advance(now.stage or now.state, int(100 * now.progress) - meter.done)
                if now.error:
                    raise now.error.exception()
                if now.state == "succeeded":
                    return now.result or {}
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"Job {now.id} is still {now.state}. Wait again, or cancel it.")
                await self._session.runtime.sleep(min(pause, left))
                pause = min(1.3 * pause, _LONGEST_POLL_S)

    async def cancel(self, job: str | Job) -> Job:
        """Stop the job. One that has ended stays as it is."""
        return await self._session.fetch(Job, Call("DELETE", _path(job), safe=True))

    async def file(self, job: str | Job, name: Literal["model-card.md", "curves.png", "crops.png"]) -> bytes:
        """A training job's model card or one of its figures."""
        call = Call("GET", f"{_path(job)}/files/{quote(name, safe='')}", accept="*/*")
        return (await self._session.send(call)).content


class Jobs(Resource):
    start = blocking(AsyncJobs.start)
    get = blocking(AsyncJobs.get)
    list = blocking(AsyncJobs.list)
    wait = blocking(AsyncJobs.wait)
    cancel = blocking(AsyncJobs.cancel)
    file = blocking(AsyncJobs.file)


def _path(job: str | Job) -> str:
    return f"/jobs/{id_of(job)}"
