"""Save a new classifier."""

from workers.catalog.spaces import resolve_space
from workers.classifiers.responses import edited, saved_examples
from workers.classifiers.schemas import EditedClassifier, NewClassifier
from workers.classifiers.storage import editing
from workers.classifiers.storage.records import check_size, check_text, new_classes, new_ids
from workers.classifiers.tasks.intake import check_names, config_of, reader_for, request_key, take_in
from workers.schemas.items import located_examples
from workers.tasks.context import Context


def run(context: Context, request: NewClassifier) -> EditedClassifier:
    reader, ids = reader_for(context), new_ids()
    classes, class_ids = new_classes(request.classes, ids)
    check_text(request.name)
    check_size(len(classes), len(class_ids))
    space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    warnings = check_names(context, space, request.method, classes)
    with take_in(context, space, located_examples(request.classes), class_ids, ids) as intake:
        classifier_id = editing.create(
            reader.database,
            context.owner,
            name=request.name,
            config=config_of(space, request.base_set, request.method),
            classes=classes,
            contents=intake.contents,
            request_key=request_key(context, request),
        )
    saved = reader.snapshot(classifier_id)
    added = saved_examples(saved.examples, saved.classes)
    return edited(reader, classifier_id, warnings + intake.warnings, added)
