"""Add classes to a classifier, or examples to one of its classes."""

from workers.classifiers.describing import edited, saved_examples
from workers.classifiers.editing import check_editable, editing, until_fresh
from workers.classifiers.records import Stale, check_distinct, check_size, find_class, new_classes, new_ids
from workers.schemas.classifiers import AddJob, EditedClassifier, NewClasses
from workers.schemas.items import located, located_examples
from workers.tasks.classifiers.intake import check_names, reader_for, request_key, space_of, take_in
from workers.tasks.context import Context


def run(context: Context, request: AddJob) -> EditedClassifier:
    return until_fresh(lambda: _add(context, request))


def _add(context: Context, request: AddJob) -> EditedClassifier:
    """The slow work is done before the classifier is locked, and what it assumed is checked after."""
    reader, ids = reader_for(context), new_ids(request_key(context, request))
    classifier, present, _ = reader.outline(request.classifier_id)
    check_editable(classifier, context.owner)
    space = space_of(context, classifier)
    if isinstance(request.body, NewClasses):
        classes, class_ids = new_classes(request.body.classes, ids)
        items = located_examples(request.body.classes)
        check_distinct({entry.id: entry for entry in (*present, *classes)}.values())
        warnings = check_names(context, space, classifier.setup.method, classes)
    else:
        items = located("examples", request.body.examples)
        classes, class_ids = [], [find_class(present, request.class_ref or "").id] * len(items)
        warnings = []
    check_size(classifier.class_count + len(classes), classifier.example_count + len(items))
    with (
        take_in(context, space, items, class_ids, ids) as intake,
        editing(reader.database, context.owner, classifier.id) as edit,
    ):
        if edit.classifier.setup != classifier.setup:
            raise Stale
        if not edit.holds((classes or intake.examples)[0].id):
            if classes:
                edit.add_classes(classes)
            else:
                find_class(edit.classes(), class_ids[0])
            edit.add_examples(intake.contents)
    added = saved_examples(intake.examples, [*present, *classes])
    return edited(reader, classifier.id, warnings + intake.warnings, added)
