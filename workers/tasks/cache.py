"""Images to cached features, with nothing sent back but what went wrong."""

from workers.catalog.spaces import resolve_space
from workers.schemas.cache import CacheRequest, CacheResponse
from workers.schemas.items import ItemError, located
from workers.tasks.context import Context
from workers.tasks.features import item_features


def run(context: Context, request: CacheRequest) -> CacheResponse:
    space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    errors = item_features(
        context,
        "images",
        located("images", request.images),
        space,
        required=False,
        views=request.views,
        learned_views=request.view_kind == "learned",
    ).errors
    rows = range(len(request.images))
    return CacheResponse(errors=[ItemError.of(errors[row]) if row in errors else None for row in rows])
