"""Liveness and readiness. Neither needs a key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from service.dispatch import AppQueue
from workers.jobs.supervisor import why_not_ready

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz")
async def readiness(queue: AppQueue) -> Health:
    """200 when a request would be answered now; otherwise 503, with the reason."""
    if reason := why_not_ready(await queue.call(queue.runner.workers)):
        raise reason
    return Health()
