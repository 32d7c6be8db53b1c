"""The features of a request's items, whether they came as images or as vectors."""

from collections.abc import Sequence

import numpy as np

from models.errors import InvalidInput
from models.vectors import Doubles
from workers.catalog.spaces import Space
from workers.engine.engine import Vectors
from workers.schemas.items import ONE_VIEW, LocatedItem, ViewOptions
from workers.tasks.context import Context


def item_features(
    context: Context,
    stage: str,
    items: Sequence[LocatedItem],
    space: Space,
    *,
    required: bool = True,
    views: ViewOptions = ONE_VIEW,
) -> Vectors:
    """Unit features of located items. If they are `required`, an unreadable image fails the request."""
    features = np.zeros((len(items), space.dim), np.float32)
    digests: dict[int, str] = {}
    for row, located in enumerate(items):
        if located.item.sha256 is not None:
            digests[row] = located.item.sha256
        else:
            features[row] = _unit(located, space.dim)
    if not digests:
        return Vectors(features, {})
    rows = list(digests)
    if space.backbone is None:
        reason = "this base set was built from features, so it has no backbone to read images with."
        raise items[rows[0]].at_fault(InvalidInput(f"{reason} Send `features`.", code="features_required"))
    with context.stage(stage) as progress:
        embedded = context.engine.embed(
            space.backbone,
            list(digests.values()),
            context.read_image,
            owner=context.owner,
            views=views,
            required=required,
            progress=progress,
        )
    features[rows] = embedded.features
    errors = {rows[index]: items[rows[index]].at_fault(error) for index, error in embedded.errors.items()}
    if errors and required:
        raise errors[min(errors)]
    return Vectors(features, errors)


def _unit(located: LocatedItem, dim: int) -> Doubles:
    vector = np.array(located.item.features)
    if len(vector) != dim:
        reason = f"`features` has {len(vector)} values where this space has {dim}."
        cure = "Take them from /embed with the same backbone."
        raise located.at_fault(InvalidInput(f"{reason} {cure}", code="dimension_mismatch"))
    vector /= np.abs(vector).max()  # so that the norm neither overflows nor vanishes
    vector /= np.linalg.norm(vector)
    return vector
