"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

SupportDir = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="A folder for each class; it may be empty.")
]
Queries = Annotated[list[Path], typer.Argument(exists=True, help="Image files, or folders to search.")]
Data = Annotated[
    str, typer.Argument(help="A folder of class folders, or an .npz of `features` and `labels`.")
]
BackboneName = Annotated[
    str | None, typer.Option(help="A name from GET /backbones. For an .npz, the one that made its features.")
]
BaseSetName = Annotated[str | None, typer.Option(help="A name from `fewsight base-set list`.")]
Transductive = Annotated[bool, typer.Option("--transductive", help="Let the queries inform each other.")]
Format = Annotated[
    Literal["table", "csv", "json"], typer.Option("--format", help="How to print the answers.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]
Split = Annotated[
    str | None,
    typer.Option(
        metavar="SET:PART",
        help="Keep the train, val or test classes of cifar_fs, mini_imagenet, tiered_imagenet or cub.",
    ),
]
