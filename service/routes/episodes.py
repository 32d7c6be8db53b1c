"""POST /episodes, /augment, /embed and /cache: one request holds everything, and nothing is stored."""

from fastapi import APIRouter, Request, Response

from service.access import Owner
from service.dispatch import ACCEPTED, JOB_HEADERS, dispatch
from service.spec import BLUE_PNG, NPZ_RESPONSE, RED_PNG, request_body
from workers.schemas.cache import CacheRequest, CacheResponse
from workers.schemas.embed import EmbedRequest, EmbedResponse
from workers.schemas.episodes import AugmentRequest, AugmentResponse, EpisodeRequest, EpisodeResponse

router = APIRouter(tags=["Episodes"], dependencies=[JOB_HEADERS], responses=ACCEPTED)

_CLASSES = [
    {"name": "red square", "examples": [{"image": RED_PNG}]},
    {"name": "blue square", "examples": [{"image": BLUE_PNG}]},
]


@router.post(
    "/episodes",
    response_model=EpisodeResponse,
    openapi_extra=request_body(
        EpisodeRequest, {"classes": _CLASSES, "queries": [{"id": "q1", "image": RED_PNG}]}
    ),
)
async def classify(request: Request, owner: Owner) -> Response:
    """Learn the classes from their names and examples, and label the queries."""
    return await dispatch(request, "episode", owner)


@router.post(
    "/augment",
    response_model=AugmentResponse,
    responses=NPZ_RESPONSE,
    openapi_extra=request_body(AugmentRequest, {"classes": _CLASSES, "count": 2}),
)
async def augment(request: Request, owner: Owner) -> Response:
    """Make synthetic features for each class, in the space of /embed, to train your own classifier on."""
    return await dispatch(request, "augment", owner)


@router.post(
    "/embed",
    response_model=EmbedResponse,
    responses=NPZ_RESPONSE,
    openapi_extra=request_body(EmbedRequest, {"images": [{"image": RED_PNG}]}),
)
async def embed(request: Request, owner: Owner) -> Response:
    """Turn images into features, which any request accepts in their place."""
    return await dispatch(request, "embed", owner)


@router.post(
    "/cache",
    response_model=CacheResponse,
    openapi_extra=request_body(CacheRequest, {"images": [{"image": RED_PNG}]}),
)
async def cache(request: Request, owner: Owner) -> Response:
    """Upload images ahead of a request that names them by `sha256`, or ask which digests are still held."""
    return await dispatch(request, "cache", owner)
