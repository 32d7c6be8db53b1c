"""Classes and queries to labels, with how far each can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models import pipeline
from models.confidence.calibration import Calibration, calibrate, recalibrate
from models.confidence.sets import Sets, examples_needed
from models.vectors import Floats
from workers.catalog.spaces import Space, resolve_space, some_of
from workers.engine.engine import Vectors
from workers.schemas.episodes import (
    Coverage,
    EpisodeRequest,
    EpisodeResponse,
    Neighbour,
    Prediction,
    PredictRequest,
)
from workers.schemas.items import Item, ItemError, located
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
        readable = _readable(queries)
        fitted = pipeline.fit(lesson.episode, request.options, readable)
        calibration = calibrate(lesson.episode, fitted.head)
        probabilities = None if fitted.direct else fitted.predict_proba(readable)
        # Transduction knows more than the calibration does, which would understate it.
        if probabilities is not None and not request.transductive:
            probabilities = recalibrate(probabilities, calibration.probabilities(readable))
        names = [spec.name for spec in request.classes]
        example_ids = [name for spec in request.classes for name in _ids(spec.examples)]
        answers = answer(request, queries, calibration, names, example_ids, probabilities)
    return EpisodeResponse(
        predictions=answers.predictions,
        classes=lesson.summaries(fitted.name_used),
        calibrated=not request.transductive,
        coverage=answers.coverage,
        **lesson.taught(context, fitted.warnings + answers.warnings),
    )


def query_features(context: Context, request: PredictRequest, space: Space) -> Vectors:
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
    request: PredictRequest,
    queries: Vectors,
    calibration: Calibration,
    names: Sequence[str],
    example_ids: Sequence[str],
    probabilities: Floats | None = None,
) -> Answers:
    """Answer each query. `names` has one entry a class, and `example_ids` one a support row.

    `probabilities`, one row a readable query, replace the calibration's own where another head made them.
    """
    verdicts = _verdicts(request, _readable(queries), calibration, names, example_ids, probabilities)
    blank: dict[str, Any] = dict.fromkeys(Prediction.model_fields) | {"probabilities": {}}
    predictions = []
    for index, name in enumerate(_ids(request.queries)):
        error = queries.errors.get(index)
        fields = next(verdicts) if error is None else {"error": ItemError.of(error)}
        predictions.append(Prediction(**blank | fields | {"id": name}))
    if request.coverage is None:
        return Answers(predictions, None, ())
    guaranteed = calibration.sets.guaranteed(request.coverage)
    warnings = () if guaranteed else (_no_guarantee(calibration.sets, request.coverage, names),)
    return Answers(predictions, Coverage(requested=request.coverage, guaranteed=guaranteed), warnings)


def _verdicts(
    request: PredictRequest,
    features: Floats,
    calibration: Calibration,
    names: Sequence[str],
    example_ids: Sequence[str],
    probabilities: Floats | None,
) -> Iterator[dict[str, Any]]:
    """The fields of each readable query's prediction. Classes are listed best first."""
    calibrated = calibration.probabilities(features)
    # The sets come from the calibration whatever the head, since only its left-out examples vouch for them.
    sets = None if request.coverage is None else calibration.sets(calibrated, request.coverage)
    familiarity = calibration.familiarity(features).tolist()
    nearest, cosines = calibration.nearest(features, request.nearest)
    for at, row in enumerate(calibrated if probabilities is None else probabilities):
        order = np.argsort(-row, kind="stable")
        top = order[: request.top_k]
        ranked = dict(
            zip(map(names.__getitem__, top.tolist()), row[top].astype(float).round(8).tolist(), strict=True)
        )
        fields = {
            "label": names[order[0]],
            "confidence": ranked[names[order[0]]],
            "probabilities": ranked,
            "unknown": familiarity[at] < request.false_rejection_rate,
            "familiarity": familiarity[at],
        }
        if sets is not None:
            sets[at, order[0]] = True
            fields["prediction_set"] = [names[label] for label in order[sets[at, order]].tolist()]
        if request.nearest:
            fields["nearest"] = [
                Neighbour(
                    id=example_ids[example],
                    label=names[calibration.episode.labels[example]],
                    similarity=cosine,
                )
                for example, cosine in zip(nearest[at].tolist(), cosines[at].tolist(), strict=True)
            ]
        yield fields


def _no_guarantee(sets: Sets, coverage: float, names: Sequence[str]) -> str:
    lacks = []
    if sets.untested.any():
        short = [names[label] for label in np.flatnonzero(sets.untested).tolist()]
        lacks.append(f"two distinct examples of each class (add some to {some_of(short)})")
    if len(sets.own) < examples_needed(coverage):
        lacks.append(f"{examples_needed(coverage):,} examples to test on (there are {len(sets.own):,})")
    return (
        f"The examples are too few to guarantee a coverage of {coverage:g}: that takes "
        f"{' and '.join(lacks)}. The prediction sets rest on the estimated probabilities instead."
    )


def _readable(queries: Vectors) -> Floats:
    return np.delete(queries.features, list(queries.errors), axis=0)


def _ids(items: Sequence[Item]) -> list[str]:
    return [str(index) if item.id is None else item.id for index, item in enumerate(items)]
