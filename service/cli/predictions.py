"""Folders as the parts of a request, and predictions as a table, CSV or JSON."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import typer

from models.data.folders import class_folders, image_files, loose_images, printable
from models.errors import InvalidInput
from service.cli.console import print_csv, print_table, warn
from workers.schemas.episodes import EpisodeResponse, Prediction
from workers.schemas.items import ClassSpec, Item
from workers.uploads import FileImages


class LocalFiles(FileImages):
    """Turns folders into a request's classes and queries, and later reads their images for the task."""

    def classes(self, root: Path) -> list[ClassSpec]:
        classes = class_folders(root)
        if loose := loose_images(root):
            warn(f"Images in no class folder are not used: {len(loose):,}, such as {printable(loose[0])}.")
        if len(classes) == 1:
            warn(f"{printable(root)} holds one class, {next(iter(classes))!r}, with all the images below it.")
        return [ClassSpec(name=name, examples=self._items(paths)) for name, paths in classes.items()]

    def queries(self, given: Sequence[Path]) -> list[Item]:
        paths = [path for query in given for path in (image_files(query) if query.is_dir() else [query])]
        if not paths:
            raise InvalidInput(f"There are no images in {', '.join(map(printable, given))}.")
        return self._items(paths)

    def _items(self, paths: Sequence[Path]) -> list[Item]:
        return [Item(id=printable(path), sha256=self.add(path)) for path in paths]


def print_predictions(answer: EpisodeResponse, output: str) -> None:
    """Warnings and errors go to stderr. Exits with 1 if a query was unreadable."""
    predictions = answer.predictions
    if output == "json":
        print(answer.model_dump_json(indent=2))
    elif output == "csv":
        header = ["id", "label", "confidence", "unknown", "familiarity"]
        rows = ([*attrgetter(*header)(each), each.error.code if each.error else None] for each in predictions)
        print_csv([*header, "error"], rows)
    else:
        print_table(["Image", "Label", "Confidence", ""], map(_table_row, predictions))
    failures = [each.error.detail for each in predictions if each.error]
    warn(*answer.warnings, *failures)
    if failures:
        raise typer.Exit(1)


def _table_row(prediction: Prediction) -> list[str]:
    confidence = f"{prediction.confidence:.1%}" if prediction.confidence else ""
    unknown = "like none of these" if prediction.unknown else ""
    return [prediction.id, prediction.label or "(unreadable)", confidence, unknown]
