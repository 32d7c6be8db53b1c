"""A model's predictions as the response of an episode or of a saved classifier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.confidence.sets import Sets, examples_needed
from models.episode import Episode
from models.pipeline import Model
from models.vectors import Flags, Floats
from workers.catalog.spaces import Space, quote_some
from workers.schemas.episodes import (
    ClassSummary,
    Coverage,
    EpisodeResponse,
    Neighbour,
    Prediction,
    PredictRequest,
)
from workers.schemas.items import ClassSpec, Item, ItemError, located
from workers.tasks.context import Context
from workers.tasks.features import item_features


@dataclass(frozen=True)
class NamedModel:
    """A model, with the names that responses give to its classes and to its support rows."""

    model: Model
    space: Space
    classes: list[ClassSummary]
    example_ids: list[str]
    warnings: list[str]


def answer(context: Context, request: PredictRequest, named: NamedModel) -> EpisodeResponse:
    """Embed and label the queries. An unreadable one gets an `error`, and the rest are answered."""
    items, names = located("queries", request.queries), [entry.name for entry in named.classes]
    queries = item_features(context, "queries", items, named.space, required=False, views=request)
    blank: dict[str, Any] = dict.fromkeys(Prediction.model_fields) | {"probabilities": {}}
    predictions, coverage, warnings = [], None, named.warnings
    with context.stage("classify"):
        readable = _fields(request, named, names, np.delete(queries.features, list(queries.errors), axis=0))
        for index, name in enumerate(item_ids(request.queries)):
            error = queries.errors.get(index)
            fields = next(readable) if error is None else {"error": ItemError.of(error)}
            predictions.append(Prediction(**blank | fields | {"id": name}))
    if request.coverage is not None:
        sets = named.model.calibration().sets
        coverage = Coverage(requested=request.coverage, guaranteed=sets.guaranteed(request.coverage))
        if not coverage.guaranteed:
            warnings = [*warnings, _no_guarantee(sets, request.coverage, names)]
    return EpisodeResponse(
        predictions=predictions,
        classes=named.classes,
        calibrated=not named.model.options.transductive,
        coverage=coverage,
        backbone=named.space.backbone_name,
        method=named.model.options.method,
        warnings=warnings,
        timings_ms=context.timings_ms,
    )


def summarise_classes(
    specs: Sequence[ClassSpec], episode: Episode, name_used: Flags
) -> tuple[list[ClassSummary], list[str]]:
    """The summaries, and warnings. A rejected name needs none: codes are normal names."""
    facts = zip(specs, episode.shots.tolist(), name_used.tolist(), strict=True)
    classes = [ClassSummary(name=spec.name, examples=shots, name_used=used) for spec, shots, used in facts]
    count = sum(not (entry.examples or entry.name_used) for entry in classes)
    warning = (
        f"{count} of the {len(classes)} classes can never be predicted, having no examples and no name in "
        "use. Add examples, or use method 'stda' with a name that the name encoder knows."
    )
    return classes, [warning] if count else []


def item_ids(items: Sequence[Item]) -> list[str]:
    return [str(index) if item.id is None else item.id for index, item in enumerate(items)]


def _fields(
    request: PredictRequest, named: NamedModel, names: list[str], queries: Floats
) -> Iterator[dict[str, Any]]:
    """The fields of each query's prediction. Classes are listed best first."""
    found, labels = named.model.predict(queries), named.model.episode.labels
    sets = None if request.coverage is None else found.sets(request.coverage)
    familiarity, (nearest, cosines) = found.familiarity.tolist(), found.nearest(request.nearest)
    for at, row in enumerate(found.probabilities):
        order = np.argsort(-row, kind="stable")
        top = order[: request.top_k]
        rounded = row[top].astype(float).round(8).tolist()
        fields = {
            "label": names[order[0]],
            "confidence": rounded[0],
            "probabilities": dict(zip(map(names.__getitem__, top.tolist()), rounded, strict=True)),
            "unknown": familiarity[at] < request.false_rejection_rate,
            "familiarity": familiarity[at],
        }
        if sets is not None:
            fields["prediction_set"] = [names[label] for label in order[sets[at, order]].tolist()]
        if request.nearest:
            fields["nearest"] = [
                Neighbour(id=named.example_ids[example], label=names[labels[example]], similarity=cosine)
                for example, cosine in zip(nearest[at].tolist(), cosines[at].tolist(), strict=True)
            ]
        yield fields


def _no_guarantee(sets: Sets, coverage: float, names: Sequence[str]) -> str:
    lacks = []
    if sets.untested.any():
        short = [names[label] for label in np.flatnonzero(sets.untested).tolist()]
        lacks.append(f"two distinct examples of each class (add some to {quote_some(short)})")
    if len(sets.own) < examples_needed(coverage):
        lacks.append(f"{examples_needed(coverage):,} examples to test on (there are {len(sets.own):,})")
    return (
        f"The examples are too few to guarantee a coverage of {coverage:g}: that takes "
        f"{' and '.join(lacks)}. The prediction sets rest on the estimated probabilities instead."
    )
