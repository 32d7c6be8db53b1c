"""Pretrain or meta-train a backbone, and register it with its base set."""

import errno
import hashlib
import json
import math
import time
from contextlib import closing
from pathlib import Path

import torch

from models.backbones.networks.loading import read_weights
from models.backbones.trained import BASE_SET_FILE, TrainedBackbone
from models.base_sets.base_set import BaseSet
from models.errors import InvalidInput, Unavailable
from models.semantics.names import phrase
from models.training.checkpoints import Epoch
from models.training.data.images import check_listing, load_images
from models.training.data.listing import Listing, list_images, parse_split
from models.training.loop import Trainer
from models.training.objectives.base import embed_all
from models.training.reports.publish import draw_figures, publish, summarise
from models.training.reports.summary import REPORT_FILES, SUMMARY_FILE
from models.training.reports.tensorboard_log import TensorBoardLog
from models.vectors import Floats
from workers.catalog import trained
from workers.catalog.datasets import inside_datasets, refuse_outside
from workers.catalog.name_encoders import SIGLIP2
from workers.schemas.training import MetaTrainRequest, PretrainRequest, TrainingResponse
from workers.tasks.context import Context, Update

Request = PretrainRequest | MetaTrainRequest
BASE_IMAGES_PER_CLASS = 100
DRAW_EVERY_S = 60  # drawing takes about a second, during which a GPU idles


def train(context: Context, request: Request) -> TrainingResponse:
    """The job as it arrives over HTTP, with paths inside FEWSIGHT_DATASETS."""
    datasets = context.engine.settings.datasets
    root, split = inside_datasets(datasets, request.data), parse_split(request.split)
    listing = list_images(root, inside_datasets(datasets, str(split)) if isinstance(split, Path) else split)
    refuse_outside(inside_datasets(datasets, "."), listing.files())
    return train_backbone(context, request, listing)


def train_backbone(context: Context, request: Request, listing: Listing) -> TrainingResponse:
    """Train on `listing`, going on from the checkpoint of an earlier attempt at the same run."""
    settings, owner = context.engine.settings, context.owner
    check_listing(listing, request.recipe)
    parent = _parent(context, request)
    identity = [request.recipe.model_dump(), listing.fingerprint(), parent and parent.record.sha256]
    run_id = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    try:
        with trained.run_folder(settings, request.name, owner, run_id) as folder:
            made = trained.finished_run(settings, request.name, owner, run_id)
            if made is None:
                trainer, names = _prepare(context, request, listing, folder, parent)
                _train(context, trainer, folder)
                context.report(Update("saving", 0, {"history": trainer.state.history}))
                summary = summarise(trainer, listing.root, request.start_from)
                publish(folder, trainer, summary, name=request.name, run=run_id)
                space = TrainedBackbone.read(folder).backbone.space
                base_set_of(trainer, names, space).save(folder / BASE_SET_FILE)
                made = trained.register(settings, folder, owner)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise Unavailable(
            f"FEWSIGHT_HOME has no room left ({error.strerror}). The last good checkpoint is kept: "
            "free some space and start the same job again to go on from it.",
            code="disk_full",
        ) from error
    return TrainingResponse(
        **json.loads((made.folder / SUMMARY_FILE).read_bytes()),
        backbone=request.name,
        space=made.backbone.space,
        files=[file for file in REPORT_FILES if (made.folder / file).exists()],
    )


def _parent(context: Context, request: Request) -> TrainedBackbone | None:
    if request.start_from is None:
        return None
    parent = trained.find_trained(context.engine.settings, request.start_from, context.owner)
    if parent is None:
        raise InvalidInput(
            f"start_from: there is no trained backbone {request.start_from!r}. Pretrain it first.",
            code="unknown_backbone",
        )
    if parent.record.network != request.recipe.network:
        raise InvalidInput(
            f"start_from: {request.start_from!r} is a {parent.record.network} network, but the recipe trains "
            f"a {request.recipe.network}. Set the recipe's `network` to match.",
            code="bad_recipe",
        )
    return parent


def _prepare(
    context: Context, request: Request, listing: Listing, folder: Path, parent: TrainedBackbone | None
) -> tuple[Trainer, Floats]:
    """Load every input before training, so that a missing one fails the job early."""
    with context.stage("decoding") as progress:
        images, val = load_images(listing, request.recipe, folder, progress)
    with context.stage("names") as progress:
        phrases = [phrase(name) for name in images.class_names]
        names = context.engine.text_vectors(phrases, owner=context.owner, progress=progress)
    start_from = None if parent is None else read_weights(parent, "trunk")
    return Trainer(request.recipe, images, val, context.engine.compute, start_from=start_from), names


def _train(context: Context, trainer: Trainer, folder: Path) -> None:
    drawn_at, drawn_epochs = -math.inf, 0
    with closing(TensorBoardLog(folder / "tensorboard")) as log:

        def report(step: int, steps: int, history: list[Epoch]) -> None:
            nonlocal drawn_at, drawn_epochs
            log.update(history)
            if step < steps and len(history) > drawn_epochs and time.monotonic() - drawn_at > DRAW_EVERY_S:
                draw_figures(folder, trainer)
                drawn_at, drawn_epochs = time.monotonic(), len(history)
            context.report(
                Update("training", step / steps, {"step": step, "steps": steps, "history": history})
            )

        try:
            trainer.run(folder / trained.SCRATCH / "checkpoint.safetensors", report)
        except torch.OutOfMemoryError as error:
            raise InvalidInput(
                "A training step does not fit in the device's memory. Lower the recipe's `batch_size`, "
                "`episodes_per_step` or `image_size`.",
                code="out_of_memory",
            ) from error


@torch.no_grad()
def base_set_of(trainer: Trainer, names: Floats, space: str) -> BaseSet:
    """The base set of a run's training classes, whose name vectors are the rows of `names`."""
    images = trainer.train_feed.images
    rows = images.spread(BASE_IMAGES_PER_CLASS)
    return BaseSet.build(
        embed_all(trainer.train_feed, trainer.objective.pooled, rows).cpu().numpy(),
        [images.class_names[label] for label in images.labels[rows]],
        dict(zip(images.class_names, names, strict=True)),
        space=space,
        name_encoder=SIGLIP2,
    )
