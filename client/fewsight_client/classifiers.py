"""`client.classifiers`: classifiers that the server keeps.

A classifier or an example is given as an object that the client returned, or as its id. A class is given by
its name or its id.
"""

import builtins
import os
import uuid
from pathlib import Path
from typing import Unpack

from fewsight_client import episodes
from fewsight_client.additions import Addition
from fewsight_client.answers import Answers
from fewsight_client.errors import InvalidInput, UnknownClass
from fewsight_client.folders import as_text, composed
from fewsight_client.inputs import Classes, FilePath, Images, as_classes, some_items
from fewsight_client.options import (
    ClassChange,
    ClassifierChange,
    ClassifierOptions,
    ExampleChange,
    PredictOptions,
    check_names,
)
from fewsight_client.runtimes import blocking
from fewsight_client.saved import (
    ClassifierReport,
    ClassifierSummary,
    EditedClassifier,
    SavedClassifier,
    SavedExample,
)
from fewsight_client.session import Call, Resource, Session, id_of

Saved = str | ClassifierSummary
Example = str | SavedExample

PAGE_SIZE = 1000


class AsyncClassifiers(Resource):
    async def create(
        self, name: str, classes: Classes, **options: Unpack[ClassifierOptions]
    ) -> EditedClassifier:
        """Save a classifier. If any example is unreadable, nothing is saved."""
        check_names(options, ClassifierOptions)
        found = await self._session.runtime.work(lambda: as_classes(classes))
        return await Addition(self._session, None).of_classes(found, {"name": name, **options})

    async def predict(self, classifier: Saved, queries: Images, **options: Unpack[PredictOptions]) -> Answers:
        """Label the queries. An unreadable one gets an `error`, and the rest are answered."""
        check_names(options, PredictOptions)
        items = await self._session.runtime.work(lambda: some_items(queries, "queries"))
        return await episodes.predict(self._session, f"{_path(classifier)}/predict", items, options)

    async def list(self) -> builtins.list[ClassifierSummary]:
        """Every classifier that this API key can use, newest first."""
        call = Call("GET", "/classifiers", params={"limit": PAGE_SIZE})
        return await self._session.fetch_list(ClassifierSummary, call, "classifiers")

    async def get(self, classifier: Saved) -> SavedClassifier:
        """The classifier as it is now, with its classes."""
        return await self._session.fetch(SavedClassifier, Call("GET", _path(classifier)))

    async def change(self, classifier: Saved, **changes: Unpack[ClassifierChange]) -> EditedClassifier:
        """Rename it, or move it to another backbone, base set or method."""
        return await self._session.fetch(
            EditedClassifier, Call("PATCH", _path(classifier), changes, keyed=True)
        )

    async def delete(self, classifier: Saved) -> None:
        """Delete it, with its features and images."""
        await self._session.send(Call("DELETE", _path(classifier)))

    async def report(self, classifier: Saved) -> ClassifierReport:
        """Leave-one-out accuracy, confusions, suspect examples, and where more would help."""
        return await self._session.fetch(ClassifierReport, Call("GET", f"{_path(classifier)}/report"))

    async def add_classes(self, classifier: Saved, classes: Classes) -> EditedClassifier:
        """Add classes, with or without examples: all of them, or none."""
        found = await self._session.runtime.work(lambda: as_classes(classes))
        return await Addition(self._session, _path(classifier)).of_classes(found, {})

    async def change_class(
        self, classifier: Saved, label: str, **changes: Unpack[ClassChange]
    ) -> EditedClassifier:
        """Rename or describe a class."""
        path = f"{_path(classifier)}/classes/{await _class_id(self._session, classifier, label)}"
        return await self._session.fetch(EditedClassifier, Call("PATCH", path, changes, keyed=True))

    async def delete_class(self, classifier: Saved, label: str) -> None:
        """Delete a class with its examples."""
        path = f"{_path(classifier)}/classes/{await _class_id(self._session, classifier, label)}"
        await self._session.send(Call("DELETE", path))

    async def add_examples(self, classifier: Saved, label: str, examples: Images) -> EditedClassifier:
        """Add examples to a class: all of them, or none."""
        items = await self._session.runtime.work(lambda: some_items(examples, "examples"))
        class_id = await _class_id(self._session, classifier, label)
        return await Addition(self._session, _path(classifier)).of_examples(class_id, items)

    async def examples(self, classifier: Saved, label: str | None = None) -> builtins.list[SavedExample]:
        """Its examples, or those of one class, oldest first."""
        call = Call("GET", f"{_path(classifier)}/examples", params={"label": label, "limit": PAGE_SIZE})
        return await self._session.fetch_list(SavedExample, call, "examples")

    async def change_example(
        self, classifier: Saved, example: Example, **changes: Unpack[ExampleChange]
    ) -> SavedExample:
        """Move an example to the class `label`, or rename it."""
        return await self._session.fetch(
            SavedExample, Call("PATCH", _example_path(classifier, example), changes)
        )

    async def delete_example(self, classifier: Saved, example: Example) -> None:
        """Delete an example and its image."""
        await self._session.send(Call("DELETE", _example_path(classifier, example)))

    async def example_image(self, classifier: Saved, example: Example) -> bytes:
        """The reduced copy that the server keeps, as a WebP file."""
        call = Call("GET", f"{_example_path(classifier, example)}/image", accept="*/*")
        return (await self._session.send(call)).content

    async def export_archive(self, classifier: Saved, path: FilePath) -> None:
        """Write the classifier to a zip file. What was at `path` is replaced only by a whole archive."""
        target = Path(path).expanduser()
        if target.is_dir() or not target.parent.is_dir():
            raise InvalidInput(f"{as_text(target)} cannot be written. Name a file in a folder that exists.")
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as file:
                await self._session.send(
                    Call("GET", f"{_path(classifier)}/export", accept="application/zip"), file
                )
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    async def import_archive(self, path: FilePath, *, name: str | None = None) -> EditedClassifier:
        """Save an exported archive as a new classifier."""
        if not (archive := Path(path).expanduser()).is_file():
            raise InvalidInput(f"{as_text(archive)} is not a file. Give the zip that `export_archive` wrote.")
        call = Call("POST", "/classifiers/import", archive, {"name": name}, keyed=True)
        return await self._session.fetch(EditedClassifier, call)


class Classifiers(Resource):
    create = blocking(AsyncClassifiers.create)
    predict = blocking(AsyncClassifiers.predict)
    list = blocking(AsyncClassifiers.list)
    get = blocking(AsyncClassifiers.get)
    change = blocking(AsyncClassifiers.change)
    delete = blocking(AsyncClassifiers.delete)
    report = blocking(AsyncClassifiers.report)
    add_classes = blocking(AsyncClassifiers.add_classes)
    change_class = blocking(AsyncClassifiers.change_class)
    delete_class = blocking(AsyncClassifiers.delete_class)
    add_examples = blocking(AsyncClassifiers.add_examples)
    examples = blocking(AsyncClassifiers.examples)
    change_example = blocking(AsyncClassifiers.change_example)
    delete_example = blocking(AsyncClassifiers.delete_example)
    example_image = blocking(AsyncClassifiers.example_image)
    export_archive = blocking(AsyncClassifiers.export_archive)
    import_archive = blocking(AsyncClassifiers.import_archive)


def _path(classifier: Saved) -> str:
    return f"/classifiers/{id_of(classifier)}"


def _example_path(classifier: Saved, example: Example) -> str:
    return f"{_path(classifier)}/examples/{id_of(example)}"


async def _class_id(session: Session, classifier: Saved, label: str) -> str:
    """Looked up here, because a name such as `..` or `a/b` cannot stand in a path."""
    saved = await session.fetch(SavedClassifier, Call("GET", _path(classifier)))
    for entry in saved.classes:
        if label == entry.id or composed(entry.name.strip()) == composed(label.strip()):
            return entry.id
    raise UnknownClass(f"Classifier {saved.name!r} has no class {label[:200]!r}. Add it with `add_classes`.")
