"""Rename a class, or change its description or semantic vector."""

from workers.classifiers.responses import edited
from workers.classifiers.schemas import ClassJob, EditedClassifier
from workers.classifiers.storage.editing import check_editable, editing, until_fresh
from workers.classifiers.storage.records import Stale, find_class
from workers.classifiers.tasks.intake import check_names, reader_for, space_of
from workers.tasks.context import Context


def run(context: Context, request: ClassJob) -> EditedClassifier:
    return until_fresh(lambda: _change(context, request))


def _change(context: Context, request: ClassJob) -> EditedClassifier:
    reader = reader_for(context)
    classifier, classes, _ = reader.outline(request.classifier_id)
    check_editable(classifier, context.owner)
    changes = request.body.model_dump(exclude_unset=True, exclude=None if request.body.name else {"name"})
    changed = find_class(classes, request.class_ref)._replace(**changes)
    warnings = check_names(context, space_of(context, classifier), classifier.config.method, [changed])
    with editing(reader.database, context.owner, classifier.id) as edit:
        if edit.classifier.config != classifier.config:
            raise Stale
        # Read again, to keep what another edit did to its other fields meanwhile.
        edit.replace_class(find_class(edit.classes(), changed.id)._replace(**changes))
    return edited(reader, classifier.id, warnings)
