"""Classes and queries to labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models import pipeline
from models.confidence.judge import Judge, calibrate
from models.heads import kernel
from models.vectors import Floats
from workers.engine import Vectors
from workers.schemas.episodes import Asking, Coverage, EpisodeRequest, EpisodeResponse, Neighbour, Prediction
from workers.schemas.items import Item, ItemError, located
from workers.spaces import Space, resolve_space
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.tasks.teaching import prepare


@dataclass(frozen=True)
class Answers:
    predictions: list[Prediction]
    coverage: Coverage | None
    warnings: tuple[str, ...]


def run(context: Context, request: EpisodeRequest) -> EpisodeResponse:
    space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    lesson = prepare(context, request, space)
    queries = query_features(context, request, space)
    with context.stage("classify"):
        result = pipeline.classify(lesson.episode, _readable(queries), lesson.options)
        judge = calibrate(lesson.episode, kernel.fit(lesson.episode))
        names = [spec.name for spec in request.classes]
        example_ids = [name for spec in request.classes for name in _ids(spec.examples)]
        answers = answer(request, queries, judge, names, example_ids, result.probabilities)
    return EpisodeResponse(
        predictions=answers.predictions,
        classes=lesson.summaries(result.name_used),
        calibrated=False,
        coverage=answers.coverage,
        **lesson.taught(context, result.warnings + answers.warnings),
    )


def query_features(context: Context, request: Asking, space: Space) -> Vectors:
    return item_features(
        context,
        "queries",
        located("queries", request.queries),
        space,
        required=False,
        views=request.views,
        learned_views=request.view_kind == "learned",
    )


def answer(
    request: Asking,
    queries: Vectors,
    judge: Judge,
    names: Sequence[str],
    example_ids: Sequence[str],
    probabilities: Floats | None = None,
) -> Answers:
    """Answer each query. `names` has one entry a class, and `example_ids` one a support row.

    `probabilities`, one row a readable query, replace the judge's own where another head made them.
    """
    features = _readable(queries)
    if probabilities is None:
        probabilities = judge.probabilities(features)
    familiarity = judge.familiarity(features).tolist()
    sets = None if request.coverage is None else judge.prediction_sets(probabilities, request.coverage)
    rows, similarities = judge.nearest(features, request.nearest)
    readable = iter(range(len(features)))
    predictions = []
    for index, name in enumerate(_ids(request.queries)):
        if index in queries.errors:
            blank = dict.fromkeys(Prediction.model_fields)
            error = ItemError.of(queries.errors[index])
            predictions.append(Prediction(**blank | {"id": name, "probabilities": {}, "error": error}))
            continue
        at = next(readable)
        order = np.argsort(-probabilities[at], kind="stable")
        top = order[: request.top_k]
        ranked = dict(zip([names[c] for c in top], probabilities[at, top].astype(float).round(8).tolist()))
        nearest = [
            Neighbour(id=example_ids[row], label=names[judge.episode.labels[row]], similarity=value)
            for row, value in zip(rows[at], similarities[at].tolist(), strict=True)
        ]
        predictions.append(
            Prediction(
                id=name,
                label=names[order[0]],
                confidence=ranked[names[order[0]]],
                probabilities=ranked,
                unknown=familiarity[at] < request.false_rejection_rate,
                familiarity=familiarity[at],
                prediction_set=None if sets is None else [names[c] for c in order[sets[at, order]]],
                nearest=nearest if request.nearest else None,
                error=None,
            )
        )
    coverage = request.coverage and Coverage(
        requested=request.coverage, guaranteed=not judge.examples_short(request.coverage)
    )
    return Answers(predictions, coverage or None, ())


def _readable(queries: Vectors) -> Floats:
    return np.delete(queries.features, list(queries.errors), axis=0)


def _ids(items: Sequence[Item]) -> list[str]:
    return [str(index) if item.id is None else item.id for index, item in enumerate(items)]
