"""POST /episodes, /augment, /embed and /cache: one request holds everything, and nothing is stored."""

from fastapi import APIRouter, Request, Response

from service.access import Owner
from service.dispatch import dispatch, job_route
from service.spec import RED, SQUARES
from workers.schemas.embed import CacheRequest, CacheResponse, EmbedRequest, EmbedResponse
from workers.schemas.episodes import AugmentRequest, AugmentResponse, EpisodeRequest, EpisodeResponse

router = APIRouter(tags=["Episodes"])


@router.post("/episodes", **job_route(EpisodeResponse, EpisodeRequest, classes=SQUARES, queries=[RED]))
async def classify(request: Request, owner: Owner) -> Response:
    """Learn the classes from their names and examples, and label the queries."""
    return await dispatch(request, "episode", owner)


@router.post("/augment", **job_route(AugmentResponse, AugmentRequest, npz=True, classes=SQUARES, count=2))
async def augment(request: Request, owner: Owner) -> Response:
    """Make synthetic features for each class, in the space of /embed, to train your own classifier on."""
    return await dispatch(request, "augment", owner)


@router.post("/embed", **job_route(EmbedResponse, EmbedRequest, npz=True, images=[RED]))
async def embed(request: Request, owner: Owner) -> Response:
    """Turn images into features, which any request accepts in their place."""
    return await dispatch(request, "embed", owner)


@router.post("/cache", **job_route(CacheResponse, CacheRequest, images=[RED]))
async def cache(request: Request, owner: Owner) -> Response:
    """Upload images ahead of a request that names them by `sha256`, or ask which digests are still held."""
    return await dispatch(request, "cache", owner)
