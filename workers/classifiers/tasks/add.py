"""Add classes to a classifier, or examples to one of its classes."""

from collections.abc import Iterator

from workers.classifiers.responses import edited, saved_examples
from workers.classifiers.schemas import AddJob, EditedClassifier, NewClasses
from workers.classifiers.storage.editing import check_editable, editing, until_fresh
from workers.classifiers.storage.records import (
    Class,
    Stale,
    check_distinct,
    check_size,
    find_class,
    name_key,
    new_classes,
    new_ids,
)
from workers.classifiers.tasks.intake import check_names, reader_for, request_key, space_of, take_in
from workers.schemas.items import Item, located, located_examples
from workers.tasks.context import Context


def run(context: Context, request: AddJob) -> EditedClassifier:
    return until_fresh(lambda: _add(context, request))


def _add(context: Context, request: AddJob) -> EditedClassifier:
    """The slow work is done before the classifier is locked, and what it assumed is checked after."""
    reader, ids = reader_for(context), new_ids(request_key(context, request))
    classifier, present, _ = reader.outline(request.classifier_id)
    check_editable(classifier, context.owner)
    space = space_of(context, classifier)
    classes, items, class_ids = _additions(request, present, ids)
    check_size(classifier.class_count + len(classes), classifier.example_count + len(items))
    warnings = check_names(context, space, classifier.config.method, classes) if classes else []
    with (
        take_in(context, space, items, class_ids, ids) as intake,
        editing(reader.database, context.owner, classifier.id) as edit,
    ):
        if edit.classifier.config != classifier.config:
            raise Stale
        firsts = [entry.id for entry in classes[:1]] + [example.id for example in intake.examples[:1]]
        if not any(map(edit.holds, firsts)):
            if classes:
                edit.add_classes(classes)
            if not set(class_ids) <= {entry.id for entry in edit.classes()}:
                raise Stale
            edit.add_examples(intake.contents)
    added = saved_examples(intake.examples, [*present, *classes])
    return edited(reader, classifier.id, warnings + intake.warnings, added)


def _additions(
    request: AddJob, present: list[Class], ids: Iterator[str]
) -> tuple[list[Class], list[tuple[str, Item]], list[str]]:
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
