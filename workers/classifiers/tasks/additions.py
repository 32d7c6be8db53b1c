"""The tasks that save a new classifier, or add classes and examples to one."""

from collections.abc import Iterator

from workers.classifiers.responses import edited, saved_examples
from workers.classifiers.schemas import AddJob, EditedClassifier, NewClasses, NewClassifier
from workers.classifiers.storage import editing
from workers.classifiers.storage.records import (
    Class,
    Stale,
    check_distinct,
    check_size,
    check_text,
    find_class,
    new_classes,
    new_ids,
    retry_if_stale,
)
from workers.classifiers.tasks.inputs import (
    check_names,
    config_of,
    prepare_examples,
    reader_for,
    request_key,
    space_of,
)
from workers.schemas.items import LocatedItem, located, located_examples, name_key
from workers.tasks.context import Context


def create(context: Context, request: NewClassifier) -> EditedClassifier:
    reader, ids = reader_for(context), new_ids()
    classes, class_ids = new_classes(request.classes, ids)
    check_text(request.name)
    check_size(len(classes), len(class_ids))
    space = context.space(request.backbone, request.base_set)
    warnings = check_names(context, space, request.method, classes)
    with prepare_examples(context, space, located_examples(request.classes), class_ids, ids) as prepared:
        classifier_id = editing.create(
            reader,
            name=request.name,
            config=config_of(space, request.base_set, request.method),
            classes=classes,
            contents=prepared.contents,
            request_key=request_key(context, request),
        )
    saved = reader.snapshot(classifier_id)
    added = saved_examples(saved.examples, saved.classes)
    return edited(reader, classifier_id, warnings + prepared.warnings, added)


@retry_if_stale
def add(context: Context, request: AddJob) -> EditedClassifier:
    """The slow work is done before the classifier is locked, and what it assumed is checked after."""
    reader, ids = reader_for(context), new_ids(request_key(context, request))
    classifier, present, _ = reader.outline(request.classifier_id)
    editing.check_editable(classifier, context.owner)
    space = space_of(context, classifier)
    classes, items, class_ids = _additions(request, present, ids)
    check_size(classifier.class_count + len(classes), classifier.example_count + len(items))
    warnings = check_names(context, space, classifier.config.method, classes) if classes else []
    with (
        prepare_examples(context, space, items, class_ids, ids) as prepared,
        editing.editing(reader, classifier.id) as edit,
    ):
        if edit.classifier.config != classifier.config:
            raise Stale
        firsts = [entry.id for entry in classes[:1]] + [example.id for example in prepared.examples[:1]]
        if not any(map(edit.has_id, firsts)):
            if classes:
                edit.add_classes(classes)
            if not set(class_ids) <= {entry.id for entry in edit.classes()}:
                raise Stale
            edit.add_examples(prepared.contents)
    added = saved_examples(prepared.examples, [*present, *classes])
    return edited(reader, classifier.id, warnings + prepared.warnings, added)


def _additions(
    request: AddJob, present: list[Class], ids: Iterator[str]
) -> tuple[list[Class], list[LocatedItem], list[str]]:
    """The new classes, the located examples, and the id of each example's class."""
    if not isinstance(request.body, NewClasses):
        items = located("examples", request.body.examples)
        return [], items, [find_class(present, request.class_ref or "").id] * len(items)
    classes, class_ids = new_classes(request.body.classes, ids)
    if request.merge:
        known = {name_key(entry.name): entry.id for entry in present}
        merged = {entry.id: known.get(name_key(entry.name), entry.id) for entry in classes}
        classes = [entry for entry in classes if merged[entry.id] == entry.id]
        class_ids = [merged[class_id] for class_id in class_ids]
    check_distinct({entry.id: entry for entry in (*present, *classes)}.values())
    return classes, located_examples(request.body.classes), class_ids
