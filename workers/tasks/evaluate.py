"""Accuracy on labelled data, over sampled episodes."""

from models.evaluation.episodes import Protocol
from models.evaluation.experiments import run_experiment
from models.evaluation.scoring import Dataset
from models.semantics.vector_files import read_vectors
from workers.catalog.base_sets import FEATURES_ONLY
from workers.catalog.spaces import Space, quote_some
from workers.schemas.evaluate import EvaluateRequest, EvaluateResponse
from workers.schemas.items import ClassSpec
from workers.tasks.context import Context
from workers.tasks.labelled_data import locate, read_data


def evaluate(context: Context, request: EvaluateRequest) -> EvaluateResponse:
    space, dataset, warnings = load_dataset(context, request)
    protocol = Protocol(
        n_way=request.ways,
        shots=request.shot_pattern,
        queries=request.queries,
        episodes=request.episodes,
        query_mix=request.query_mix,
        swap_names=request.swap_names,
        seed=request.seed,
    )
    with context.stage("episodes") as progress:
        report = run_experiment(request.experiment, dataset, protocol, request, progress=progress)
    return EvaluateResponse(
        request=request,
        backbone=space.backbone_name,
        classes=len(dataset.class_names),
        images=len(dataset.whole.labels),
        **dict(report),
        warnings=warnings,
    )


def load_dataset(context: Context, request: EvaluateRequest) -> tuple[Space, Dataset, list[str]]:
    space = None
    # An .npz does not say what made it, so it is a space of its own unless the request does.
    if locate(context, request.data).is_dir() or request.backbone or request.base_set:
        space = context.space(request.backbone, request.base_set)
    table = read_vectors(locate(context, request.names)) if request.names else {}
    rows, warnings = read_data(context, request, space)
    query_features = read_data(context, request, space, request)[0].features if request.views > 1 else None
    space = space or Space(FEATURES_ONLY, rows.features.shape[1])

    classes = [
        ClassSpec.model_construct(name=name, semantic=table[name].tolist() if name in table else None)
        for name in rows.class_names
    ]
    names = context.class_names(space, classes)
    warnings += names.warnings
    if space.base and (seen := sorted({*space.base.class_names} & {*rows.class_names})):
        warnings.append(
            f"The base set also has {quote_some(seen)}, so the results may flatter it on new classes."
        )
    whole = space.episode(rows.features, rows.labels, names)
    return space, Dataset(whole, rows.class_names, query_features), warnings
