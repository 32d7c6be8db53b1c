"""The tasks that use a saved classifier's fit: predictions, and the report."""

from models.confidence.report import leave_one_out
from workers.classifiers.responses import saved_examples
from workers.classifiers.schemas import (
    ClassifierJob,
    ClassifierReport,
    DuplicatePair,
    Mislabelled,
    PredictJob,
)
from workers.classifiers.tasks.fits import load
from workers.schemas.episodes import EpisodeResponse
from workers.tasks.context import Context
from workers.tasks.predictions import answer


def predict(context: Context, request: PredictJob) -> EpisodeResponse:
    named = load(context, request.classifier_id).named
    request.body.check_answer_size(len(named.classes))
    return answer(context, request.body, named)


def report(context: Context, request: ClassifierJob) -> ClassifierReport:
    fitted = load(context, request.classifier_id)
    model, names = fitted.named.model, [entry.name for entry in fitted.snapshot.classes]
    with context.stage("report") as progress:
        found = leave_one_out(model.episode, model.head, model.calibration().temperature, names, progress)
    examples = saved_examples(fitted.snapshot.examples, fitted.snapshot.classes)
    return ClassifierReport(
        **dict(found.scores),
        revision=fitted.snapshot.classifier.revision,
        mislabelled=[
            Mislabelled(example=examples[row], suggested=names[label], probability=probability)
            for row, label, probability in found.mislabelled
        ],
        duplicates=[
            DuplicatePair(example=examples[row], original=examples[original], similarity=similarity)
            for row, original, similarity in found.duplicates
        ],
        warnings=fitted.named.warnings,
    )
