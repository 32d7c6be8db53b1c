"""Label queries with a saved classifier."""

from workers.classifiers.schemas import PredictJob
from workers.classifiers.tasks.fitted import load
from workers.limits import MAX_ANSWER_VALUES, check_limit
from workers.schemas.episodes import EpisodeResponse
from workers.tasks.context import Context
from workers.tasks.episodes import answer, query_features


def run(context: Context, request: PredictJob) -> EpisodeResponse:
    fitted, asking = load(context, request.classifier_id), request.body
    names = [entry.name for entry in fitted.snapshot.classes]
    check_limit(len(asking.queries) * len(names), MAX_ANSWER_VALUES, "probabilities (queries times classes)")
    queries = query_features(context, asking, fitted.space)
    with context.stage("classify"):
        answers = answer(asking, queries, fitted.judge, names, fitted.example_ids)
    setup = fitted.snapshot.classifier.setup
    return EpisodeResponse(
        predictions=answers.predictions,
        classes=fitted.summaries,
        calibrated=True,
        coverage=answers.coverage,
        backbone=setup.backbone,
        method=setup.method,
        warnings=[*fitted.warnings, *answers.warnings],
        timings_ms=context.timings_ms,
    )
