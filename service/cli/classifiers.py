"""`fewsight classifier`: saved classifiers, in the same database as the server's."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from models.errors import Conflict, InvalidInput, NotFound
from service.cli.options import AsJson, BackboneName, BaseSetName, Format, Queries, SupportDir

if TYPE_CHECKING:
    from workers.classifiers.schemas import ClassifierPage, EditedClassifier
    from workers.classifiers.storage.reading import Reader

app = typer.Typer(
    help="Save classifiers and predict with them. Every API key can use these.", no_args_is_help=True
)

Which = Annotated[str, typer.Argument(metavar="CLASSIFIER", help="Its name or id.")]


@app.command()
def save(
    name: str,
    support_dir: SupportDir,
    backbone: BackboneName = None,
    base_set: BaseSetName = None,
    method: Literal["stda", "none"] = "stda",
) -> None:
    """Save a folder of class folders as a classifier, and print its id."""
    from service.cli.console import run_task
    from service.cli.predictions import LocalFiles

    _check_free(name)
    files, config = LocalFiles(), {"backbone": backbone, "base_set": base_set, "method": method}
    classes = files.classes(support_dir)
    _print_saved(run_task("classifier_create", files, name=name, classes=classes, **config))


@app.command()
def add(classifier: Which, support_dir: SupportDir) -> None:
    """Add the classes and images of a folder of class folders. Images that their class has are skipped."""
    from service.cli.console import run_task
    from service.cli.predictions import LocalFiles
    from workers.classifiers.schemas import NewClasses
    from workers.schemas.items import name_key

    saved, files = _reader().snapshot(_find(classifier)), LocalFiles()
    names = {entry.id: name_key(entry.name) for entry in saved.classes}
    held = {(names[example.class_id], example.sha256) for example in saved.examples}
    classes = files.classes(support_dir)
    for spec in classes:
        spec.examples = [item for item in spec.examples if (name_key(spec.name), item.sha256) not in held]
    body = NewClasses(classes=classes)
    _print_saved(run_task("classifier_add", files, classifier_id=saved.classifier.id, body=body, merge=True))


@app.command()
def remove(
    classifier: Which,
    classes: Annotated[list[str] | None, typer.Option("--class", help="A class's name or id.")] = None,
    examples: Annotated[list[str] | None, typer.Option("--example", help="An id, as in `report`.")] = None,
) -> None:
    """Remove classes or examples, with their images. Each option can be repeated."""
    from workers.classifiers.responses import edited
    from workers.classifiers.storage.editing import editing

    if not classes and not examples:
        raise InvalidInput("Name what to remove with --class or --example. `delete` removes a classifier.")
    reader, classifier_id = _reader(), _find(classifier)
    with editing(reader, classifier_id) as edit:
        for example_id in dict.fromkeys(examples or ()):
            edit.remove_example(example_id)
        for reference in dict.fromkeys(classes or ()):
            edit.remove_class(reference)
    _print_saved(edited(reader, classifier_id, ()))


@app.command("list")
def list_saved(as_json: AsJson = False) -> None:
    """List the classifiers that the command line saved, newest first."""
    from service.cli.console import print_table

    found = _all()
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    rows = (
        [one.id, one.name, str(one.class_count), str(one.example_count), one.backbone or ""]
        for one in found.classifiers
    )
    print_table(["Id", "Name", "Classes", "Examples", "Backbone"], rows)


@app.command()
def predict(classifier: Which, queries: Queries, output: Format = "table") -> None:
    """Label images. Exits with 1 if one was unreadable."""
    from service.cli.console import run_task
    from service.cli.predictions import LocalFiles, print_predictions

    classifier_id, files = _find(classifier), LocalFiles()
    body = {"queries": files.queries(queries), "top_k": None if output == "json" else 1}
    print_predictions(run_task("classifier_predict", files, classifier_id=classifier_id, body=body), output)


@app.command()
def report(classifier: Which) -> None:
    """Print leave-one-out accuracy, confusions, and suspect and duplicate examples, as JSON."""
    from service.cli.console import run_task

    print(run_task("classifier_report", classifier_id=_find(classifier)).model_dump_json(indent=2))


@app.command()
def change(
    classifier: Which,
    name: Annotated[str | None, typer.Option(help="A new name.")] = None,
    backbone: BackboneName = None,
    base_set: BaseSetName = None,
    method: Literal["stda", "none"] | None = None,
    drop_examples_without_images: Annotated[
        bool, typer.Option("--drop-examples-without-images", help="If the new backbone cannot embed them.")
    ] = False,
) -> None:
    """Rename a classifier, or embed its images again for another backbone."""
    from service.cli.console import run_task
    from workers.classifiers.schemas import ClassifierChange

    classifier_id = _find(classifier)
    if name is not None:
        _check_free(name, but=classifier_id)
    given = {"name": name, "backbone": backbone, "base_set": base_set, "method": method}
    body = ClassifierChange.model_validate({key: value for key, value in given.items() if value is not None})
    body.drop_examples_without_images = drop_examples_without_images
    _print_saved(run_task("classifier_change", classifier_id=classifier_id, body=body))


@app.command()
def export(
    classifier: Which,
    archive: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a classifier, with its features and images, to one archive."""
    from models.data.folders import printable
    from models.files import atomic_write
    from workers.classifiers.archive import export_classifier

    classifier_id = _find(classifier)
    if archive.exists() and not force:
        raise Conflict(f"{printable(archive)} exists. Name another file, or add --force.")
    try:
        with atomic_write(archive) as partial, partial.open("wb") as file:
            export_classifier(_reader(), classifier_id, file)
    except OSError as error:
        raise InvalidInput(f"{printable(archive)} cannot be written: {error.strerror}.") from error


@app.command("import")
def import_archive(
    archive: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `export`.")],
    name: Annotated[str | None, typer.Option(help="By default the name in the archive.")] = None,
) -> None:
    """Save an archive as a new classifier, and print its id."""
    from pydantic import TypeAdapter

    from workers.classifiers.archive import archived_name, import_classifier
    from workers.schemas.items import Name

    with archive.open("rb") as file:
        _check_free(archived_name(file) if name is None else TypeAdapter(Name).validate_python(name))
        _print_saved(import_classifier(_reader(), file, name))


@app.command()
def delete(classifier: Which) -> None:
    """Delete a classifier with all its features and images."""
    from workers.classifiers.storage import editing

    editing.remove(_reader(), _find(classifier))


def _reader() -> "Reader":
    from workers.classifiers.storage.reading import Reader
    from workers.settings import SHARED, load_settings

    return Reader(load_settings(), SHARED)


def _all() -> "ClassifierPage":
    from workers.classifiers.responses import page

    return page(_reader(), limit=2**30, after=None)


def _find(reference: str) -> str:
    """The id of the one classifier with this id or name."""
    ids = [one.id for one in _all().classifiers if reference in (one.id, one.name)]
    if not ids:
        raise NotFound(f"There is no classifier {reference!r}. `fewsight classifier list` shows them.")
    if len(ids) > 1:
        raise Conflict(f"{len(ids)} classifiers are named {reference!r}. Give an id: {', '.join(ids)}.")
    return ids[0]


def _check_free(name: str, but: str = "") -> None:
    """Names need not be unique, but these commands are easier to use while they are."""
    if any(one.name == name and one.id != but for one in _all().classifiers):
        raise Conflict(f"There is already a classifier {name!r}. Choose another name, or delete that one.")


def _print_saved(saved: "EditedClassifier") -> None:
    from service.cli.console import warn

    warn(*saved.warnings)
    warn(f"Saved {saved.name!r}: {saved.class_count:,} classes, {saved.example_count:,} examples.")
    print(saved.id)
