"""The tasks that change a class, or a classifier's name, method, base set or backbone."""

from collections.abc import Iterator, Sequence

from models.backbones.records import Backbone
from models.errors import Conflict
from models.vectors import Floats
from workers.catalog.spaces import Space, quote_some
from workers.classifiers.responses import edited
from workers.classifiers.schemas import ChangeJob, ClassifierChange, ClassJob, EditedClassifier
from workers.classifiers.storage.editing import check_editable, editing
from workers.classifiers.storage.images import kept_size
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import (
    ClassifierConfig,
    Example,
    Stale,
    batches,
    find_class,
    retry_if_stale,
)
from workers.classifiers.tasks.inputs import check_names, config_of, reader_for, space_of
from workers.tasks.context import Context
from workers.uploads import digest_of

Embedded = dict[str, dict[str, Floats]]  # by space and example; kept so that a retry embeds only what is new


def change(context: Context, request: ChangeJob) -> EditedClassifier:
    reader, body = reader_for(context), request.body
    warnings = []
    if body.method or body.model_fields_set & {"backbone", "base_set"}:
        warnings = _change_config(context, reader, request, {})
    else:
        with editing(reader, request.classifier_id) as edit:
            edit.change(name=body.name or edit.classifier.name)
    return edited(reader, request.classifier_id, warnings)


@retry_if_stale
def _change_config(context: Context, reader: Reader, request: ChangeJob, embedded: Embedded) -> list[str]:
    """The classifier answers in its old space until one transaction moves all of it to the new."""
    snapshot, body = reader.snapshot(request.classifier_id), request.body
    check_editable(snapshot.classifier, context.owner)
    old = snapshot.classifier.config
    space, new = _new_config(context, old, body)
    warnings = check_names(context, space, new.method, snapshot.classes)
    moves = (new.space, new.dim) != (old.space, old.dim)
    features = embedded.setdefault(new.space, {})
    if moves:
        _check_movable(snapshot.examples, space, body)
    if moves and space.backbone:
        features.update(_embed(context, reader, space.backbone, _lacking(snapshot.examples, features)))
    with editing(reader, request.classifier_id) as edit:
        if edit.classifier.config != old or edit.classes() != snapshot.classes:
            raise Stale
        if moves:
            examples = edit.examples()
            _check_movable(examples, space, body)
            if _lacking(examples, features):
                raise Stale
            if dropped := edit.replace_features(features):
                warnings.append(f"{dropped:,} examples had no image to embed again, and were removed.")
        edit.change(config=new, name=body.name or edit.classifier.name)
    if old.base_set and not new.base_set and "base_set" not in body.model_fields_set:
        warnings.append(f"Base set {old.base_set!r} belongs to the old backbone, and is no longer used.")
    if moves and space.backbone and space.backbone.size > kept_size(0):
        warnings.append(
            f"This backbone reads {space.backbone.size} pixels a side, and the kept images may be smaller. "
            "A classifier made from the originals could be more accurate."
        )
    return warnings


def _new_config(
    context: Context, old: ClassifierConfig, body: ClassifierChange
) -> tuple[Space, ClassifierConfig]:
    given = body.model_fields_set
    backbone = body.backbone if "backbone" in given else old.backbone
    base_set = body.base_set if "base_set" in given else old.base_set if backbone == old.backbone else None
    space = context.space(backbone, base_set)
    return space, config_of(space, base_set, body.method or old.method)


def _check_movable(examples: Sequence[Example], space: Space, body: ClassifierChange) -> None:
    if examples and space.backbone is None:
        raise Conflict(
            "That base set was built from features, so it has no backbone to embed the examples with. Create "
            "a new classifier from features of its space.",
            code="space_mismatch",
        )
    bare = [(example.name or example.id)[-100:] for example in examples if not example.has_image]
    if bare and not body.drop_examples_without_images:
        raise Conflict(
            f"These examples came as `features` or `sha256`, so they have no image to embed again: "
            f"{quote_some(bare)}. Replace them with images, or set `drop_examples_without_images`.",
            code="examples_without_images",
        )


def _lacking(examples: Sequence[Example], features: dict[str, Floats]) -> list[str]:
    return [example.id for example in examples if example.has_image and example.id not in features]


def _embed(
    context: Context, reader: Reader, backbone: Backbone, ids: list[str]
) -> Iterator[tuple[str, Floats]]:
    """The features of these examples' kept images."""
    done = 0

    def advance(count: int, _: int) -> None:
        progress(done + count, len(ids))

    with context.stage("examples") as progress:
        for batch in batches(ids):
            images = reader.images(batch)
            digests = list(map(digest_of, images))
            read = dict(zip(digests, images, strict=True)).__getitem__
            vectors = context.engine.embed(
                backbone, digests, read, owner=context.owner, required=True, progress=advance
            )
            for index, error in vectors.errors.items():
                raise error.about(f"The kept image of example {batch[index]}")
            yield from zip(batch, vectors.features, strict=True)
            done += len(batch)


@retry_if_stale
def change_class(context: Context, request: ClassJob) -> EditedClassifier:
    reader = reader_for(context)
    classifier, classes, _ = reader.outline(request.classifier_id)
    check_editable(classifier, context.owner)
    changes = request.body.model_dump(exclude_unset=True, exclude=None if request.body.name else {"name"})
    changed = find_class(classes, request.class_ref)._replace(**changes)
    warnings = check_names(context, space_of(context, classifier), classifier.config.method, [changed])
    with editing(reader, classifier.id) as edit:
        if edit.classifier.config != classifier.config:
            raise Stale
        # Read again, to keep what another edit did to its other fields meanwhile.
        edit.replace_class(find_class(edit.classes(), changed.id)._replace(**changes))
    return edited(reader, classifier.id, warnings)
