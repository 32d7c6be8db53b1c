"""Write a finished run's folder: weights, record, summary, model card and figures."""

import copy
from pathlib import Path

import torch

from models.backbones.trained import RECORD_FILE, Record
from models.backbones.weights import WEIGHTS_FILE, file_sha256
from models.data.folders import printable
from models.files import atomic_write
from models.training.checkpoints import write_tensors
from models.training.loop import Trainer, best_epoch
from models.training.objectives.protonet import ProtoNet
from models.training.reports import figures
from models.training.reports.summary import (
    CARD_FILE,
    CROPS_FILE,
    CURVES_FILE,
    MAX_LISTED_IMAGES,
    SUMMARY_FILE,
    SkippedImage,
    Summary,
    model_card,
)
from models.training.validation import WAYS


def publish(folder: Path, trainer: Trainer, summary: Summary, *, name: str, run: str) -> None:
    """Write everything but the base set."""
    objective, recipe = trainer.objective, trainer.recipe
    crops = objective.chain.crops() if isinstance(objective, ProtoNet) else None
    parts = torch.nn.ModuleDict({"trunk": objective.trunk} | ({"crops": crops} if crops else {}))
    write_tensors(folder / WEIGHTS_FILE, parts.state_dict())
    record = Record(
        name=name,
        network=recipe.network,
        image_size=recipe.image_size,
        dim=objective.trunk.dim,
        sha256=file_sha256(folder / WEIGHTS_FILE),
        learned_crops=crops is not None,
        drop_border=isinstance(objective, ProtoNet) and objective.recipe.drop_border,
        run=run,
    )
    draw_figures(folder, trainer)
    for file, text in {
        CARD_FILE: model_card(record, summary),
        SUMMARY_FILE: summary.model_dump_json(indent=1),
        RECORD_FILE: record.model_dump_json(indent=1),
    }.items():
        with atomic_write(folder / file) as partial:
            partial.write_text(text, encoding="utf-8")


def draw_figures(folder: Path, trainer: Trainer) -> None:
    """Draw the curves so far, and the crops that the policy now favours. The run is not affected."""
    chain = trainer.objective.chain if isinstance(trainer.objective, ProtoNet) else None
    figures.plot_curves(folder / CURVES_FILE, trainer.state.history, chain.bands if chain else {})
    if chain and (crops := chain.crops()):
        figures.plot_crops(folder / CROPS_FILE, copy.deepcopy(crops).eval(), trainer.val_feed.images.pixels)


def summarise(trainer: Trainer, root: Path, start_from: str | None) -> Summary:
    """Describe a finished run on the data in `root`."""
    train, val = trainer.train_feed.images, trainer.val_feed.images
    best, skipped = best_epoch(trainer.state.history), train.skipped + val.skipped
    return Summary(
        kind=trainer.recipe.kind,
        recipe=trainer.recipe.model_dump(),
        start_from=start_from,
        train_classes=len(train.class_names),
        train_images=len(train.labels),
        val_classes=len(val.class_names),
        device=torch.cuda.get_device_name(trainer.device) if trainer.device.type == "cuda" else "a CPU",
        best_epoch=int(best["epoch"]),
        val_ways=min(WAYS, len(val.class_names)),
        val_accuracy=best["val_accuracy"],
        val_half_width=best["val_half_width"],
        history=trainer.state.history,
        skipped_count=len(skipped),
        skipped=[
            SkippedImage(path=printable(path.relative_to(root)), reason=reason)
            for path, reason in skipped[:MAX_LISTED_IMAGES]
        ],
    )
