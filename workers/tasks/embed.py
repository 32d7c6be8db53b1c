"""Images to features."""

from workers.results import NPZ, Result, npz_result
from workers.schemas.embed import EmbedRequest, EmbedResponse
from workers.schemas.items import located
from workers.spaces import Space
from workers.tasks.context import Context
from workers.tasks.features import item_features


def run(context: Context, request: EmbedRequest) -> EmbedResponse | Result:
    backbone = context.engine.backbone(request.backbone, context.owner)
    space = Space(backbone.space, backbone.dim, backbone)
    features = item_features(context, "images", located("images", request.images), space).features
    if context.accept == NPZ:
        return npz_result(features=features, space=backbone.space, backbone=backbone.name)
    return EmbedResponse(
        features=features,
        sha256=[item.sha256 for item in request.images],
        space=backbone.space,
        backbone=backbone.name,
        timings_ms=context.timings_ms,
    )
