"""Images to features."""

from workers.catalog.spaces import backbone_space
from workers.schemas.embed import EmbedRequest, EmbedResponse
from workers.schemas.items import located
from workers.schemas.results import NPZ, Result, npz_result
from workers.tasks.context import Context
from workers.tasks.features import item_features


def run(context: Context, request: EmbedRequest) -> EmbedResponse | Result:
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
