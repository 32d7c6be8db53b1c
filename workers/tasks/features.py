"""The features of a request's items, whether they came as images or as vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.backbones.records import Backbone
from models.errors import FewsightError, InvalidInput
from workers.engine import Vectors
from workers.schemas.items import Item
from workers.tasks.context import Context


def item_features(
    context: Context, items: Sequence[tuple[str, Item]], *, backbone: Backbone | None, dim: int, required: int
) -> Vectors:
    """Unit features of located items. An unreadable image among the first `required` fails the request.

    `backbone` is None for a space that has features only.
    """
    features = np.zeros((len(items), dim), np.float32)
    digests: dict[int, str] = {}
    for row, (where, item) in enumerate(items):
        if item.features is not None:
            features[row] = _unit(item.features, dim, where)
        elif item.sha256 is not None:
            digests[row] = item.sha256
    if not digests:
        return Vectors(features, {})
    rows = list(digests)
    if backbone is None:
        raise InvalidInput(
            f"{items[rows[0]][0]}: this base set was built from features, so it has no backbone to read images "
            "with. Send `features`.",
            code="features_required",
        )
    with context.stage("features") as progress:
        embedded = context.engine.embed(
            backbone,
            list(digests.values()),
            context.read_image,
            owner=context.owner,
            required=sum(row < required for row in rows),
            progress=progress,
        )
    features[rows] = embedded.features
    errors: dict[int, FewsightError] = {}
    for index, error in embedded.errors.items():
        errors[rows[index]] = named = error.about(items[rows[index]][0])
        if rows[index] < required:
            raise named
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
