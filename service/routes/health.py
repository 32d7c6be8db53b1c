"""Liveness and readiness. Neither needs a key."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz")
async def readiness(request: Request) -> Health:
    """200 when a request would be answered now; otherwise 503, with the reason."""
    await request.app.state.runner.check_ready()
    return Health()
