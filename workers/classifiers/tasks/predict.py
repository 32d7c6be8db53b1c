"""Label queries with a saved classifier."""

from workers.classifiers.schemas import PredictJob
from workers.classifiers.tasks.fits import load
from workers.limits import MAX_ANSWER_VALUES, check_limit
from workers.schemas.episodes import EpisodeResponse
from workers.tasks.context import Context
from workers.tasks.episodes import answer, query_features


def run(context: Context, request: PredictJob) -> EpisodeResponse:
    fitted, request = load(context, request.classifier_id), request.body
    names = [entry.name for entry in fitted.snapshot.classes]
    check_limit(len(request.queries) * len(names), MAX_ANSWER_VALUES, "probabilities (queries times classes)")
    queries = query_features(context, request, fitted.space)
    with context.stage("classify"):
        answers = answer(request, queries, fitted.calibration, names, fitted.example_ids)
    config = fitted.snapshot.classifier.config
    return EpisodeResponse(
        predictions=answers.predictions,
        classes=fitted.summaries,
        calibrated=True,
        coverage=answers.coverage,
        backbone=config.backbone,
        method=config.method,
        warnings=[*fitted.warnings, *answers.warnings],
        timings_ms=context.timings_ms,
    )
