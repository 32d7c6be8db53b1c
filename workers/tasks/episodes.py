"""The tasks of POST /episodes and POST /augment."""

import numpy as np

from models import pipeline
from models.episode import Episode
from workers.catalog.spaces import Space
from workers.limits import MAX_ANSWER_VALUES, check_limit
from workers.schemas.episodes import (
    AugmentedClass,
    AugmentRequest,
    AugmentResponse,
    EpisodeRequest,
    EpisodeResponse,
)
from workers.schemas.items import located, located_examples
from workers.schemas.results import NPZ, Result, npz_result
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.tasks.predictions import NamedModel, answer, item_ids, summarise_classes


def classify(context: Context, request: EpisodeRequest) -> EpisodeResponse:
    space = context.space(request.backbone, request.base_set)
    episode, warnings = _episode(context, request, space)
    with context.stage("classify"):
        model = pipeline.fit(episode, request)
    classes, unusable = summarise_classes(request.classes, episode, model.name_used)
    example_ids = [name for spec in request.classes for name in item_ids(spec.examples)]
    return answer(context, request, NamedModel(model, space, classes, example_ids, warnings + unusable))


def augment(context: Context, request: AugmentRequest) -> AugmentResponse | Result:
    space = context.space(request.backbone, request.base_set)
    values = len(request.classes) * request.count * space.dim
    check_limit(
        values, MAX_ANSWER_VALUES, "synthetic values (classes x count x feature length)", "Lower `count`."
    )
    episode, warnings = _episode(context, request, space)
    queries = item_features(context, "queries", located("queries", request.queries), space).features
    with context.stage("augment"):
        made = pipeline.augment(episode, request, queries if request.queries else None)
    classes, unusable = summarise_classes(request.classes, episode, made.name_used)
    borrowed = [space.base.class_names[i] if space.base else None for i in made.base_classes]
    if context.accept == NPZ:
        names = np.array([spec.name for spec in request.classes])
        return npz_result(
            features=made.features.reshape(-1, space.dim),
            labels=names.repeat(request.count),
            support_features=episode.support,
            support_labels=names[episode.labels],
            query_features=queries,
            classes=names,
            base_classes=[name or "" for name in borrowed],
            name_used=made.name_used,
            warnings=np.array(warnings + unusable, dtype=str),
            space=space.name,
        )
    supports = np.split(episode.support, episode.shots.cumsum()[:-1])
    per_class = zip(classes, borrowed, made.features, supports, strict=True)
    return AugmentResponse(
        classes=[
            AugmentedClass(**dict(summary), base_class=base, features=features, support_features=support)
            for summary, base, features, support in per_class
        ],
        query_features=queries,
        space=space.name,
        backbone=space.backbone_name,
        method=request.method,
        warnings=warnings + unusable,
        timings_ms=context.timings_ms,
    )


def _episode(context: Context, request: AugmentRequest, space: Space) -> tuple[Episode, list[str]]:
    """The request's classes as the pipeline's input, and warnings."""
    support = item_features(context, "examples", located_examples(request.classes), space).features
    labels = np.arange(len(request.classes)).repeat([len(spec.examples) for spec in request.classes])
    names = context.class_names(space, request.classes, request.method)
    return space.episode(support, labels, names), names.warnings
