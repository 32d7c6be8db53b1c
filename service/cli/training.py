"""`fewsight pretrain` and `fewsight meta-train`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from service.cli.options import AsJson

if TYPE_CHECKING:
    from workers.schemas.training import MetaTrainRequest, PretrainRequest
    from workers.tasks.context import Update

NewName = Annotated[str, typer.Argument(help="Of the new backbone: lower-case letters, digits, - and _.")]
TrainingData = Annotated[Path, typer.Argument(help="Class folders, or `train` and `val` folders of them.")]
RecipeSource = Annotated[str, typer.Option(help="A shipped recipe's name, or a TOML file.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="SETTING=VALUE", help="Change a setting of the recipe.")
]
TrainingSplit = Annotated[
    str | None, typer.Option(help="cifar_fs, mini_imagenet, tiered_imagenet, cub, or a JSON split file.")
]
StartFrom = Annotated[str | None, typer.Option(help="A trained backbone to take the first weights from.")]
Download = Annotated[bool, typer.Option("--download-cifar-fs", help="First fill DATA, if it is empty.")]


def _command(kind: Literal["pretrain", "meta_train"], summary: str) -> Callable[..., None]:
    def command(
        name: NewName,
        data: TrainingData,
        recipe: RecipeSource = "conv4",
        changes: Changes = None,
        split: TrainingSplit = None,
        start_from: StartFrom = None,
        download: Download = False,
        as_json: AsJson = False,
    ) -> None:
        from models.training.recipes.reading import read_recipe
        from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe
        from workers.schemas.training import MetaTrainRequest, PretrainRequest

        settings = read_recipe(
            PretrainRecipe if kind == "pretrain" else MetaTrainRecipe, recipe, changes or []
        )
        fields = {"name": name, "data": ".", "start_from": start_from, "recipe": settings}
        request = (PretrainRequest if kind == "pretrain" else MetaTrainRequest).model_validate(fields)
        if download:
            from models.training.data.cifar import download_cifar_fs

            download_cifar_fs(data)
        _train(request, data, split, as_json=as_json)

    command.__name__, command.__doc__ = kind, f"{summary} If it is stopped, the same command resumes it."
    return command


pretrain = _command("pretrain", "Train a backbone to classify your base classes.")
meta_train = _command("meta_train", "Train a backbone on few-shot episodes.")


def _train(
    request: "PretrainRequest | MetaTrainRequest", data: Path, split: str | None, *, as_json: bool
) -> None:
    from models.training.data.listing import list_images, parse_split
    from service.cli.console import local_context, warn

    listing = list_images(data, parse_split(split))
    with local_context() as context:
        from workers.tasks.training import train_backbone

        printed = 0

        def report(update: "Update") -> None:
            nonlocal printed
            context.report(update)
            for epoch in update.metrics.get("history", [])[printed:]:
                warn("  ".join(f"{metric} {value:.4g}" for metric, value in epoch.items()))
                printed += 1

        result = train_backbone(replace(context, report=report), request, listing)
        folder = context.engine.settings.folder("backbones", context.owner) / result.backbone
    for image in result.skipped:
        warn(f"Skipped {image.path}: {image.reason}")
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        print(f"{result.backbone} is ready: {result.accuracy_text()}.")
        print(f"Its weights, model card and curves are in {folder}")
