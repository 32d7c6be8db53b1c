"""`fewsight base-set`."""

from typing import Annotated

import typer

from service.cli.options import BackboneName, Data, Split

app = typer.Typer(help="Base sets: known classes from which STDA learns.", no_args_is_help=True)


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
    from service.cli.console import run_task, warn

    built = run_task("base_set", name=name, data=data, names=names, backbone=backbone, split=split)
    warn(*built.warnings, prefix="Warning: ")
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
    warn(*listing.warnings, prefix="Warning: ")
    rows = (
        [
            info.name,
            info.backbone or "features only",
            info.name_encoder,
            str(info.classes),
            str(info.examples),
        ]
        for info in listing.base_sets
    )
    print_table(["Name", "Backbone", "Names", "Classes", "Examples"], rows)
