"""Examine a saved classifier's own examples."""

from models.confidence.report import report
from workers.classifiers.responses import saved_examples
from workers.classifiers.schemas import (
    ClassifierJob,
    ClassifierReport,
    ClassNeed,
    ConfusionCell,
    DuplicatePair,
    Mislabelled,
)
from workers.classifiers.tasks.fits import load
from workers.tasks.context import Context


def run(context: Context, request: ClassifierJob) -> ClassifierReport:
    fitted = load(context, request.classifier_id)
    with context.stage("report") as progress:
        found = report(fitted.calibration, progress)
    names = [entry.name for entry in fitted.snapshot.classes]
    examples = saved_examples(fitted.snapshot.examples, fitted.snapshot.classes)
    return ClassifierReport(
        revision=fitted.snapshot.classifier.revision,
        evaluated=found.evaluated,
        accuracy=found.accuracy,
        accuracy_interval=found.accuracy_interval,
        confusion=[
            ConfusionCell(label=names[cell.label], predicted=names[cell.predicted], count=cell.count)
            for cell in found.confusion
        ],
        mislabelled=[
            Mislabelled(
                example=examples[one.row], suggested=names[one.suggested], probability=one.probability
            )
            for one in found.mislabelled
        ],
        duplicates=[
            DuplicatePair(
                example=examples[one.row], original=examples[one.original], similarity=one.similarity
            )
            for one in found.duplicates
        ],
        needs=[
            ClassNeed(
                label=names[need.label],
                examples=need.examples,
                recall=need.recall,
                confused_with=None if need.confused_with is None else names[need.confused_with],
                priority=need.priority,
            )
            for need in found.needs
        ],
        warnings=list(fitted.warnings),
    )
