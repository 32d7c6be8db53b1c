"""Build, fit and store a base set."""

import hashlib
from collections.abc import Callable

from models.base_sets.base_set import MIN_CLASSES, BaseSet
from models.errors import InvalidInput
from models.semantics.vector_files import read_vectors
from models.vectors import Floats
from workers.catalog.base_sets import FEATURES_ONLY, describe, own_path, with_cached_fit
from workers.catalog.name_encoders import GLOVE, OWN_VECTORS, SIGLIP2, configured_glove, encode_names
from workers.catalog.spaces import backbone_space, quote_some, without_vectors
from workers.schemas.base_set import BaseSetRequest, BaseSetResponse
from workers.schemas.items import ClassSpec
from workers.tasks.context import Context, Update
from workers.tasks.labelled_data import locate, read_data

NameEncoder = Callable[[tuple[str, ...]], list[Floats | None]]


def build(context: Context, request: BaseSetRequest) -> BaseSetResponse:
    """An earlier base set of this name is replaced in one step, and only once the new one is complete."""
    engine = context.engine
    path = own_path(engine.settings, request.name, context.owner)
    space = None
    if locate(context, request.data).is_dir() or request.backbone:
        space = backbone_space(engine, context.owner, request.backbone)
    # Before the images, so that a bad vectors file costs no time.
    encoder, encode = _name_encoder(context, request.names)
    rows, warnings = read_data(context, request, space)

    pairs = zip(rows.class_names, encode(rows.class_names), strict=True)
    vectors = {name: vector for name, vector in pairs if vector is not None}
    if unnamed := [name for name in rows.class_names if name not in vectors]:
        advice = "Add a vector under each class's exact name."
        missing = f"{quote_some(unnamed)}: not in {request.names!r}. {advice}"
        reason = missing if encoder == OWN_VECTORS else without_vectors(unnamed, encoder)
        warnings.append(f"Left out {reason}")
        if len(vectors) < MIN_CLASSES:
            raise InvalidInput(f"Fewer than {MIN_CLASSES} classes have a name vector. {warnings[-1]}")
        rows = rows.subset({name: name for name in vectors})

    context.report(Update("fit", 0))
    labels = [rows.class_names[label] for label in rows.labels]
    space_name = (
        space.name if space else FEATURES_ONLY + hashlib.sha256(rows.features.tobytes()).hexdigest()[:12]
    )
    base = BaseSet.build(rows.features, labels, vectors, space=space_name, name_encoder=encoder)
    with_cached_fit(base, engine.cache)
    context.report(Update("fit", 1))  # the last chance to be cancelled
    base.save(path)
    return BaseSetResponse(**describe(request.name, path).model_dump(), warnings=warnings)


def _name_encoder(context: Context, choice: str) -> tuple[str, NameEncoder]:
    """The identity that the base set records, and a function from class names to their vectors."""
    if choice not in (SIGLIP2, GLOVE):
        try:
            table = read_vectors(locate(context, choice))
        except InvalidInput as error:
            raise error.about(f"`names` takes {SIGLIP2}, {GLOVE} or a file of class vectors") from error
        return OWN_VECTORS, lambda names: [table.get(name) for name in names]
    identity = choice if choice == SIGLIP2 else configured_glove(context.engine.settings).identity

    def encode(names: tuple[str, ...]) -> list[Floats | None]:
        classes = [ClassSpec.model_construct(name=name) for name in names]
        with context.stage("names") as progress:
            return encode_names(context.engine, context.owner, identity, classes, progress)

    return identity, encode
