"""Rename a classifier, or change its method, base set or backbone."""

from collections.abc import Sequence

from models.errors import Conflict
from models.vectors import Floats
from workers.catalog.spaces import Space, resolve_space, some_of
from workers.classifiers.responses import edited
from workers.classifiers.schemas import ChangeJob, ClassifierChange, EditedClassifier
from workers.classifiers.storage.editing import check_editable, editing, until_fresh
from workers.classifiers.storage.images import kept_size
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import ClassifierConfig, Example, Stale, batches
from workers.classifiers.tasks.intake import check_names, config_of, reader_for
from workers.tasks.context import Context
from workers.uploads import digest_of

Embedded = dict[str, dict[str, Floats]]  # by space, then by example


def run(context: Context, request: ChangeJob) -> EditedClassifier:
    reader, change = reader_for(context), request.body
    warnings = []
    if change.method or change.model_fields_set & {"backbone", "base_set"}:
        embedded: Embedded = {}  # kept between attempts, so that each embeds only what was added meanwhile
        warnings = until_fresh(lambda: _change_config(context, reader, request, embedded))
    else:
        with editing(reader.database, context.owner, request.classifier_id) as edit:
            edit.change(name=change.name or edit.classifier.name)
    return edited(reader, request.classifier_id, warnings)


def _change_config(context: Context, reader: Reader, request: ChangeJob, embedded: Embedded) -> list[str]:
    """The classifier answers in its old space until one transaction moves all of it to the new."""
    snapshot, change = reader.snapshot(request.classifier_id), request.body
    check_editable(snapshot.classifier, context.owner)
    old = snapshot.classifier.config
    space, new = _wanted(context, old, change)
    warnings = check_names(context, space, new.method, snapshot.classes)
    moves = (new.space, new.dim) != (old.space, old.dim)
    features = embedded.setdefault(new.space, {})
    if moves:
        _check_movable(snapshot.examples, space, change)
        _embed(context, reader, space, _lacking(snapshot.examples, features), features)
    with editing(reader.database, context.owner, request.classifier_id) as edit:
        if edit.classifier.config != old or edit.classes() != snapshot.classes:
            raise Stale
        if moves:
            examples = edit.examples()
            _check_movable(examples, space, change)
            if _lacking(examples, features):
                raise Stale
            if dropped := edit.replace_features(features):
                warnings.append(f"{dropped:,} examples had no image to embed again, and were removed.")
        edit.change(config=new, name=change.name or edit.classifier.name)
    if old.base_set and not new.base_set and "base_set" not in change.model_fields_set:
        warnings.append(f"Base set {old.base_set!r} belongs to the old backbone, and is no longer used.")
    if moves and space.backbone and space.backbone.size > kept_size(0):
        warnings.append(
            f"This backbone reads {space.backbone.size} pixels a side, and the kept images may be smaller. "
            "A classifier made from the originals could be more accurate."
        )
    return warnings


def _wanted(
    context: Context, old: ClassifierConfig, change: ClassifierChange
) -> tuple[Space, ClassifierConfig]:
    given = change.model_fields_set
    backbone = change.backbone if "backbone" in given else old.backbone
    base_set = change.base_set if "base_set" in given else old.base_set if backbone == old.backbone else None
    space = resolve_space(context.engine, context.owner, backbone, base_set)
    return space, config_of(space, base_set, change.method or old.method)


def _check_movable(examples: Sequence[Example], space: Space, change: ClassifierChange) -> None:
    if examples and space.backbone is None:
        raise Conflict(
            "That base set was built from features, so it has no backbone to embed the examples with. Create "
            "a new classifier from features of its space.",
            code="space_mismatch",
        )
    bare = [(example.name or example.id)[-100:] for example in examples if not example.has_image]
    if bare and not change.drop_examples_without_images:
        raise Conflict(
            f"These examples came as `features` or `sha256`, so they have no image to embed again: "
            f"{some_of(bare)}. Replace them with images, or set `drop_examples_without_images`.",
            code="examples_without_images",
        )


def _lacking(examples: Sequence[Example], features: dict[str, Floats]) -> list[str]:
    return [example.id for example in examples if example.has_image and example.id not in features]


def _embed(
    context: Context, reader: Reader, space: Space, example_ids: list[str], features: dict[str, Floats]
) -> None:
    if space.backbone is None:
        return
    with context.stage("examples") as progress:
        done = 0
        for batch in batches(example_ids):
            images = reader.images(batch)
            digests = list(map(digest_of, images))
            vectors = context.engine.embed(
                space.backbone,
                digests,
                dict(zip(digests, images, strict=True)).__getitem__,
                owner=context.owner,
                required=True,
                progress=lambda count, _, done=done: progress(done + count, len(example_ids)),  # type: ignore[misc]
            )
            for index, error in vectors.errors.items():
                raise error.about(f"The kept image of example {batch[index]}")
            features.update(zip(batch, vectors.features, strict=True))
            done += len(batch)
