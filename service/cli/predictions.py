"""Folders as the parts of a request, and predictions as a table, CSV or JSON."""

from collections.abc import Sequence
from pathlib import Path

import typer

from models.data.folders import class_folders, image_files, loose_images, printable
from models.errors import InvalidInput
from service.cli.console import print_csv, print_table, warn
from workers.schemas.episodes import EpisodeResponse
from workers.schemas.items import ClassSpec, Item
from workers.uploads import FileImages


def folder_classes(root: Path, images: FileImages) -> list[ClassSpec]:
    classes = class_folders(root)
    if loose := loose_images(root):
        warn(f"Images in no class folder are not used: {len(loose):,}, such as {printable(loose[0])}.")
    if len(classes) == 1:
        warn(f"{printable(root)} holds one class, {next(iter(classes))!r}, with all the images below it.")
    return [ClassSpec(name=name, examples=_items(paths, images)) for name, paths in classes.items()]


def query_items(queries: Sequence[Path], images: FileImages) -> list[Item]:
    paths = [path for query in queries for path in (image_files(query) if query.is_dir() else [query])]
    if not paths:
        raise InvalidInput(f"There are no images in {', '.join(map(printable, queries))}.")
    return _items(paths, images)


def print_predictions(answer: EpisodeResponse, output: str) -> None:
    """Warnings and errors go to stderr. Exits with 1 if a query was unreadable."""
    predictions = answer.predictions
    if output == "json":
        print(answer.model_dump_json(indent=2))
    elif output == "csv":
        print_csv(
            ["id", "label", "confidence", "unknown", "familiarity", "error"],
            (
                [p.id, p.label, p.confidence, p.unknown, p.familiarity, p.error.code if p.error else None]
                for p in predictions
            ),
        )
    else:
        print_table(
            ["Image", "Label", "Confidence", ""],
            (
                [
                    p.id,
                    p.label or "(unreadable)",
                    f"{p.confidence:.1%}" if p.confidence else "",
                    "like none of these" if p.unknown else "",
                ]
                for p in predictions
            ),
        )
    failures = [p.error.detail for p in predictions if p.error]
    for message in (*answer.warnings, *failures):
        warn(message)
    if failures:
        raise typer.Exit(1)


def _items(paths: Sequence[Path], images: FileImages) -> list[Item]:
    return [Item(id=printable(path), sha256=images.add(path)) for path in paths]
