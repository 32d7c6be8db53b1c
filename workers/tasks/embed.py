"""The tasks of POST /embed and POST /cache: images to features."""

from workers.catalog.spaces import backbone_space
from workers.schemas.embed import CacheRequest, CacheResponse, EmbedRequest, EmbedResponse
from workers.schemas.items import ItemError, located
from workers.schemas.results import NPZ, Result, npz_result
from workers.tasks.context import Context
from workers.tasks.features import item_features


def embed(context: Context, request: EmbedRequest) -> EmbedResponse | Result:
    space = backbone_space(context.engine, context.owner, request.backbone)
    features = item_features(context, "images", located("images", request.images), space).features
    if context.accept == NPZ:
        return npz_result(features=features, space=space.name, backbone=space.backbone_name)
    return EmbedResponse(
        features=features,
        sha256=[item.sha256 for item in request.images],
        space=space.name,
        backbone=space.backbone_name,
        timings_ms=context.timings_ms,
    )


def cache(context: Context, request: CacheRequest) -> CacheResponse:
    """Only the errors are sent back. The features stay in the cache."""
    space, images = context.space(request.backbone, request.base_set), located("images", request.images)
    errors = item_features(context, "images", images, space, required=False, views=request).errors
    rows = range(len(images))
    return CacheResponse(errors=[ItemError.of(errors[row]) if row in errors else None for row in rows])
