"""Accuracy on labelled data, over sampled episodes."""

from models.evaluation.episodes import Protocol
from models.evaluation.experiments import run_experiment
from models.evaluation.scoring import Dataset
from models.semantics.vector_files import read_vectors
from workers.catalog.base_sets import FEATURES_ONLY
from workers.catalog.spaces import Space, name_vectors, resolve_space, some_of
from workers.schemas.evaluate import EvaluateRequest, EvaluateResponse
from workers.schemas.items import ClassSpec
from workers.tasks.context import Context
from workers.tasks.labelled_data import DataReader


def run(context: Context, request: EvaluateRequest, *, confined: bool = True) -> EvaluateResponse:
    space, dataset, warnings = _dataset(DataReader(context, confined), request)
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
        report = run_experiment(request.experiment, dataset, protocol, request.options, progress=progress)
    return EvaluateResponse(
        request=request,
        backbone=space.backbone.name if space.backbone else None,
        classes=len(dataset.rows.class_names),
        images=len(dataset.rows.labels),
        **dict(report),
        warnings=warnings,
    )


def _dataset(reader: DataReader, request: EvaluateRequest) -> tuple[Space, Dataset, list[str]]:
    context, space = reader.context, None
    # An .npz does not say what made it, so it is a space of its own unless the request does.
    if reader.locate(request.data).is_dir() or request.backbone or request.base_set:
        space = resolve_space(context.engine, context.owner, request.backbone, request.base_set)
    table = read_vectors(reader.locate(request.names)) if request.names else {}
    rows, warnings = reader.read(request, space)
    query_features = None
    if request.views > 1:
        viewed, _ = reader.read(request, space, views=request.views, learned=request.view_kind == "learned")
        query_features = viewed.features
    space = space or Space(FEATURES_ONLY, rows.features.shape[1])

    classes = [
        ClassSpec.model_construct(name=name, semantic=table[name].tolist() if name in table else None)
        for name in rows.class_names
    ]
    with context.stage("names") as progress:
        names = name_vectors(context.engine, context.owner, space, classes, progress)
    warnings += names.warnings
    if space.base and (seen := sorted({*space.base.class_names} & {*rows.class_names})):
        warnings.append(
            f"The base set also has {some_of(seen)}, so the results may flatter it on new classes."
        )
    dataset = Dataset(
        rows=rows,
        query_features=query_features,
        names=names.vectors,
        named=names.named,
        base=space.base,
        text_slice=space.text_slice,
    )
    return space, dataset, warnings
