"""The features of a request's items, whether they came as images or as vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.errors import InvalidInput
from workers.catalog.spaces import Space
from workers.engine.engine import Vectors
from workers.schemas.items import Item
from workers.tasks.context import Context


def item_features(
    context: Context,
    stage: str,
    items: Sequence[tuple[str, Item]],
    space: Space,
    *,
    required: bool = True,
    views: int = 1,
    learned_views: bool = False,
) -> Vectors:
    """Unit features of located items. If they are `required`, an unreadable image fails the request."""
    features = np.zeros((len(items), space.dim), np.float32)
    digests: dict[int, str] = {}
    for row, (where, item) in enumerate(items):
        if item.features is not None:
            features[row] = _unit(item.features, space.dim, where)
        elif item.sha256 is not None:
            digests[row] = item.sha256
    if not digests:
        return Vectors(features, {})
    rows = list(digests)
    if space.backbone is None:
        raise InvalidInput(
            f"{items[rows[0]][0]}: this base set was built from features, so it has no backbone to read "
            "images with. Send `features`.",
            code="features_required",
        )
    with context.stage(stage) as progress:
        embedded = context.engine.embed(
            space.backbone,
            list(digests.values()),
            context.read_image,
            owner=context.owner,
            views=views,
            learned_views=learned_views,
            required=required,
            progress=progress,
        )
    features[rows] = embedded.features
    errors = {rows[index]: error.about(items[rows[index]][0]) for index, error in embedded.errors.items()}
    if errors and required:
        raise errors[min(errors)]
    return Vectors(features, errors)


def _unit(values: list[float], dim: int, where: str) -> NDArray[np.float64]:
    if len(values) != dim:
        raise InvalidInput(
            f"{where}: `features` has {len(values)} values where this space has {dim}. Take them from /embed "
            "with the same backbone.",
            code="dimension_mismatch",
        )
    vector = np.array(values)
    vector /= np.abs(vector).max()  # so that the norm neither overflows nor vanishes
    vector /= np.linalg.norm(vector)
    return vector
