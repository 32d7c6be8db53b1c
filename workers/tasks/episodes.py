"""Classes and queries to labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from models import pipeline
from models.errors import FewsightError
from models.vectors import Floats
from workers.schemas.episodes import EpisodeRequest, EpisodeResponse, Prediction
from workers.schemas.items import Item, ItemError, located
from workers.spaces import resolve_space
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.tasks.teaching import prepare


def run(context: Context, request: EpisodeRequest) -> EpisodeResponse:
    space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    lesson = prepare(context, request, space)
    queries = item_features(
        context,
        "queries",
        located("queries", request.queries),
        space,
        required=False,
        views=request.views,
        learned_views=request.view_kind == "learned",
    )
    readable = np.delete(queries.features, list(queries.errors), axis=0)
    with context.stage("classify"):
        result = pipeline.classify(lesson.episode, readable, lesson.options)
    names = [spec.name for spec in request.classes]
    return EpisodeResponse(
        predictions=predictions(request.queries, queries.errors, names, result.probabilities, request.top_k),
        classes=lesson.summaries(result.name_used),
        **lesson.taught(context, result.warnings),
    )


def predictions(
    queries: Sequence[Item],
    errors: Mapping[int, FewsightError],
    names: Sequence[str],
    probabilities: Floats,
    top_k: int | None,
) -> list[Prediction]:
    """`probabilities` has a row for each query that is not in `errors`. Classes are listed best first."""
    rows = iter(probabilities)
    answers = []
    for index, query in enumerate(queries):
        name = str(index) if query.id is None else query.id
        if index in errors:
            error = ItemError.of(errors[index])
            answers.append(Prediction(id=name, label=None, confidence=None, probabilities={}, error=error))
            continue
        row = next(rows)
        order = np.argsort(-row, kind="stable")[:top_k]
        ranked = dict(
            zip(
                map(names.__getitem__, order.tolist()),
                row[order].astype(float).round(8).tolist(),
                strict=True,
            )
        )
        label = names[order[0]]
        answers.append(
            Prediction(id=name, label=label, confidence=ranked[label], probabilities=ranked, error=None)
        )
    return answers
