"""Classes to synthetic features."""

import numpy as np

from models import pipeline
from workers.catalog.spaces import resolve_space
from workers.limits import MAX_ANSWER_VALUES, check_limit
from workers.schemas.episodes import AugmentedClass, AugmentRequest, AugmentResponse
from workers.schemas.items import located
from workers.schemas.results import NPZ, Result, npz_result
from workers.tasks.context import Context
from workers.tasks.features import item_features
from workers.tasks.teaching import prepare


def run(context: Context, request: AugmentRequest) -> AugmentResponse | Result:
    space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    values = len(request.classes) * request.count * space.dim
    check_limit(
        values, MAX_ANSWER_VALUES, "synthetic values (classes x count x feature length)", "Lower `count`."
    )
    lesson = prepare(context, request, space)
    queries = item_features(context, "queries", located("queries", request.queries), space).features
    episode = lesson.episode
    with context.stage("augment"):
        made = pipeline.augment(episode, request.options, queries if request.queries else None)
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
            warnings=np.array([*lesson.warnings, *made.warnings], dtype=str),
            space=space.name,
        )
    support = np.split(episode.support, episode.shots.cumsum()[:-1])
    return AugmentResponse(
        classes=[
            AugmentedClass(
                **dict(summary),
                base_class=borrowed[i],
                features=made.features[i],
                support_features=support[i],
            )
            for i, summary in enumerate(lesson.summaries(made.name_used))
        ],
        query_features=queries,
        space=space.name,
        **lesson.taught(context, made.warnings),
    )
