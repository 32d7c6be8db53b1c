"""A job as clients see it."""

from datetime import datetime
from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel, Field

from service.problems import Problem, problem_of
from workers.jobs import records
from workers.schemas.results import JSON


class Job(BaseModel):
    id: str
    kind: str
    name: str | None = Field(description="Of the backbone or base set that the job builds.")
    state: records.State
    stage: str | None
    progress: float = Field(description="Of the whole job, from 0 to 1.")
    metrics: dict[str, Any] = Field(description="For training: `step`, `steps` and each epoch's `history`.")
    attempts: int = Field(description="More than 1 if a worker died under the job.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    result: dict[str, Any] | None = Field(
        None, description="The JSON body that waiting would have returned. Lists leave it out."
    )


class JobList(BaseModel):
    jobs: list[Job]


def view(job: records.Job) -> Job:
    return Job(
        **job.model_dump(
            include={"id", "kind", "name", "state", "attempts", "created_at", "started_at", "finished_at"}
        ),
        stage=job.progress.stage,
        progress=job.progress.done,
        metrics=job.progress.metrics,
        error=problem_of(job.failure.error()) if job.failure else None,
    )


def job_response(job: records.Job, result: bytes | None = None, status: int = 200) -> Response:
    """The stored result is spliced in as it is, because it can be large."""
    body = view(job).model_dump(mode="json") | {"result": orjson.Fragment(result) if result else None}
    return Response(orjson.dumps(body), status, media_type=JSON)
