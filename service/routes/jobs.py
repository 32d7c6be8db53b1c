"""/jobs: start offline jobs, and follow or cancel any job that was not waited for."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, RootModel

from models.errors import Conflict, NotFound
from service.access import AppSettings, Owner
from service.bodies import read_body
from service.dispatch import JOB_HEADERS, AppQueue, dispatch
from service.job_views import Job, JobList, job_response, view
from service.spec import request_body
from workers.catalog import trained
from workers.catalog.datasets import inside_datasets
from workers.jobs import records
from workers.schemas.base_set import BaseSetRequest
from workers.schemas.evaluate import EvaluateRequest
from workers.schemas.results import JSON, NPZ
from workers.schemas.training import MetaTrainRequest, PretrainRequest
from workers.settings import Settings
from workers.uploads import Upload

router = APIRouter(tags=["Jobs"])

OfflineKind = Literal["pretrain", "meta_train", "base_set", "evaluate"]
ReportFile = Literal["model-card.md", "curves.png", "crops.png"]

_MEDIA_TYPES = {"md": "text/markdown", "png": "image/png"}


class JobRequest(RootModel[PretrainRequest | MetaTrainRequest | BaseSetRequest | EvaluateRequest]):
    root: PretrainRequest | MetaTrainRequest | BaseSetRequest | EvaluateRequest = Field(discriminator="kind")


_BODY = request_body(JobRequest, {"kind": "evaluate", "data": "photos", "ways": 5, "shots": 1})


@router.post("/jobs", status_code=202, response_model=Job, dependencies=[JOB_HEADERS], openapi_extra=_BODY)
async def start_job(request: Request, settings: AppSettings, owner: Owner) -> Response:
    """Start a job on data in FEWSIGHT_DATASETS. Follow it at `Location`."""
    body = (await read_body(request, JobRequest)).root
    if settings.datasets or not settings.redis_url:  # otherwise only the trainer has the data
        await run_in_threadpool(inside_datasets, settings.datasets, body.data)

    async def read(upload: Upload) -> BaseModel:
        return body

    return await dispatch(request, body.kind, owner, read=read)


@router.get("/jobs")
async def list_jobs(
    queue: AppQueue,
    owner: Owner,
    kind: Annotated[list[OfflineKind] | None, Query(description="Repeat it for several kinds.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> JobList:
    """The jobs that this API key started with POST /jobs, newest first."""
    jobs = [job for job in await queue.offline_jobs(owner) if not kind or job.kind in kind]
    return JobList(jobs=[view(job) for job in jobs[:limit]])


@router.get("/jobs/{job_id}", response_model=Job)
async def get_job(job_id: str, queue: AppQueue, owner: Owner) -> Response:
    """A job's state and progress and, once it has succeeded, its result."""
    job = await queue.find(job_id, owner)
    return job_response(job, await queue.result(job) if job.media_type == JSON else None)


@router.delete("/jobs/{job_id}", response_model=Job)
async def cancel_job(job_id: str, queue: AppQueue, owner: Owner) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return job_response(await queue.cancel(job_id, owner))


@router.get("/jobs/{job_id}/result", responses={200: {"content": {NPZ: {}}}})
async def get_job_result(job_id: str, queue: AppQueue, owner: Owner) -> Response:
    """The body that waiting would have returned, be it JSON, an .npz or an error."""
    job = await queue.find(job_id, owner)
    if not job.ended:
        raise Conflict(f"The job is still {job.state}. Ask again when it has ended.", code="job_unfinished")
    return Response(await queue.result(job), media_type=job.media_type)


@router.get(
    "/jobs/{job_id}/files/{file}",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
async def get_job_file(
    job_id: str, file: ReportFile, queue: AppQueue, settings: AppSettings, owner: Owner
) -> Response:
    """A training job's model card or one of its figures, as soon as the job has written it."""
    content = await run_in_threadpool(_read_report, settings, await queue.find(job_id, owner), file)
    media_type = _MEDIA_TYPES[file.rpartition(".")[2]]
    return Response(content, media_type=media_type, headers={"Cache-Control": "no-store"})


def _read_report(settings: Settings, job: records.Job, file: str) -> bytes:
    if job.name and job.kind in ("pretrain", "meta_train"):
        if job.state == "succeeded":
            return trained.report_file(settings, job.name, job.owner, file).read_bytes()
        if job.state == "running":
            drafts = settings.folder("training", job.owner).glob(f"{job.name}.*/{file}")
            with suppress(FileNotFoundError, ValueError):  # the run has just ended, or has written none
                return max(drafts, key=lambda path: path.stat().st_mtime).read_bytes()
    raise NotFound(f"This job has not written {file}. `result.files` lists what a training job wrote.")
