"""`fewsight base-set`."""

from typing import Annotated

import typer

app = typer.Typer(help="Base sets: known classes from which STDA learns.", no_args_is_help=True)

Data = Annotated[
    str, typer.Argument(help="A folder of class folders, or an .npz of `features` and `labels`.")
]
BackboneName = Annotated[
    str | None, typer.Option(help="The backbone that reads the images, or that made an .npz's features.")
]
Split = Annotated[
    str | None,
    typer.Option(
        metavar="SET:PART",
        help="Keep the train, val or test classes of cifar_fs, mini_imagenet, tiered_imagenet or cub.",
    ),
]


@app.command()
def build(
    name: Annotated[str, typer.Argument(help="It replaces an earlier base set of that name.")],
    data: Data,
    names: Annotated[
        str, typer.Option(help="siglip2, glove, or a file of your own class vectors.")
    ] = "siglip2",
    backbone: BackboneName = None,
    split: Split = None,
) -> None:
    """Fit a base set and store it for every API key."""
    from service.cli.console import local_context, warn
    from workers.schemas.base_set import BaseSetRequest

    request = BaseSetRequest(name=name, data=data, names=names, backbone=backbone, split=split)
    with local_context() as context:
        from workers.tasks import base_set

        built = base_set.run(context, request, confined=False)
    for warning in built.warnings:
        warn(f"Warning: {warning}")
    print(
        f"Built base set {built.name}: {built.classes} classes, {built.examples:,} examples, "
        f"{built.name_encoder} names, space {built.space}."
    )


@app.command("list")
def list_base_sets() -> None:
    """Show the base sets that every API key can use."""
    from service.cli.console import print_table, warn
    from workers.catalog import base_sets
    from workers.settings import SHARED, load_settings

    listing = base_sets.list_base_sets(load_settings(), SHARED)
    for warning in listing.warnings:
        warn(f"Warning: {warning}")
    print_table(
        ["Name", "Backbone", "Names", "Classes", "Examples"],
        (
            [
                info.name,
                info.backbone or "features only",
                info.name_encoder,
                f"{info.classes}",
                f"{info.examples}",
            ]
            for info in listing.base_sets
        ),
    )
