"""Making, changing and removing saved classifiers.

An edit is one transaction that holds the classifier's lock and raises its revision, so edits never overwrite
each other and every worker sees each one. A whole classifier can be gigabytes, so it is written and removed
in batches, while it has no owner and nobody sees it.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from models.errors import Conflict, Unavailable
from models.vectors import Floats
from workers.classifiers.storage import tables
from workers.classifiers.storage.database import Database
from workers.classifiers.storage.reading import Reader, classes_of, examples_of, find_classifier, find_example
from workers.classifiers.storage.records import (
    BATCH,
    FLOAT,
    Class,
    Classifier,
    ClassifierConfig,
    Content,
    Example,
    batches,
    check_distinct,
    check_size,
    check_text,
    find_class,
    new_ids,
)

_ABANDONED_AFTER_US = 3600 * 10**6


class Edit:
    """The changes that can be made to a classifier within one transaction. `classifier` follows them."""

    def __init__(self, connection: Connection, classifier: Classifier) -> None:
        self.classifier = classifier
        self._connection = connection

    def classes(self) -> list[Class]:
        return classes_of(self._connection, self.classifier.id)

    def examples(self) -> list[Example]:
        return examples_of(self._connection, self.classifier.id)

    def has_id(self, part_id: str) -> bool:
        """Whether a class or an example has this id."""
        queries = (
            select(table.c.id).where(table.c.id == part_id) for table in (tables.classes, tables.examples)
        )
        return any(self._connection.scalar(query) for query in queries)

    def change(self, **values: Any) -> None:
        self.classifier = replace(self.classifier, **values)

    def add_classes(self, classes: Sequence[Class]) -> None:
        check_distinct([*self.classes(), *classes])
        self._count(classes=len(classes))
        for entry in classes:
            check_text(entry.name, entry.description)
        self._connection.execute(insert(tables.classes), self._positioned(classes))

    def replace_class(self, changed: Class) -> None:
        check_distinct([*(entry for entry in self.classes() if entry.id != changed.id), changed])
        check_text(changed.name, changed.description)
        query = update(tables.classes).where(tables.classes.c.id == changed.id)
        self._connection.execute(query.values(changed._asdict()))

    def remove_class(self, reference: str) -> None:
        removed = find_class(self.classes(), reference)
        if self.classifier.class_count == 1:
            raise Conflict(
                f"{removed.name!r} is the only class. Add another first, or delete the classifier.",
                code="last_class",
            )
        examples = _remove_examples(self._connection, tables.examples.c.class_id == removed.id)
        self._connection.execute(delete(tables.classes).where(tables.classes.c.id == removed.id))
        self._count(classes=-1, examples=-examples)

    def add_examples(self, contents: Iterable[Content]) -> None:
        for batch in batches(contents):
            self._count(examples=len(batch))
            check_text(*(content.example.name for content in batch))
            examples = self._positioned([row.example for row in batch])
            self._connection.execute(insert(tables.examples), examples)
            features = [{"example_id": row.example.id, "data": _to_bytes(row.features)} for row in batch]
            self._connection.execute(insert(tables.features), features)
            if images := [{"example_id": row.example.id, "data": row.image} for row in batch if row.image]:
                self._connection.execute(insert(tables.images), images)

    def change_example(self, example_id: str, **values: str | None) -> Example:
        changed = find_example(self._connection, self.classifier.id, example_id)._replace(**values)  # type: ignore[arg-type]
        check_text(changed.name)
        query = update(tables.examples).where(tables.examples.c.id == example_id)
        self._connection.execute(query.values(changed._asdict()))
        return changed

    def remove_example(self, example_id: str) -> None:
        find_example(self._connection, self.classifier.id, example_id)
        self._count(examples=-_remove_examples(self._connection, tables.examples.c.id == example_id))

    def replace_features(self, features: Mapping[str, Floats]) -> int:
        """Swap in the features of every example with an image. The others go; returns how many."""
        columns = tables.examples.c
        dropped = _remove_examples(
            self._connection, (columns.classifier_id == self.classifier.id) & ~columns.has_image
        )
        query = update(tables.features).where(tables.features.c.example_id == bindparam("key"))
        for batch in batches(self.examples()):
            rows = [{"key": example.id, "data": _to_bytes(features[example.id])} for example in batch]
            self._connection.execute(query, rows)
        self._count(examples=-dropped)
        return dropped

    def save(self) -> None:
        self.change(updated_us=_now_us())
        query = update(tables.classifiers).where(tables.classifiers.c.id == self.classifier.id)
        self._connection.execute(query.values(_row(self.classifier)))

    def _count(self, *, classes: int = 0, examples: int = 0) -> None:
        classes, examples = self.classifier.class_count + classes, self.classifier.example_count + examples
        check_size(classes, examples)
        self.change(class_count=classes, example_count=examples)

    def _positioned(self, parts: Sequence[Class | Example]) -> list[dict[str, Any]]:
        first = self.classifier.next_position
        self.change(next_position=first + len(parts))
        return [
            part._asdict() | {"classifier_id": self.classifier.id, "position": first + index}
            for index, part in enumerate(parts)
        ]


@contextmanager
def editing(reader: Reader, classifier_id: str) -> Iterator[Edit]:
    """All of the block's changes are saved, or none."""
    with reader.database.writing() as connection:
        classifier = find_classifier(connection, reader.owner, classifier_id, lock=True)
        check_editable(classifier, reader.owner)
        edit = Edit(connection, replace(classifier, revision=classifier.revision + 1))
        yield edit
        edit.save()


def check_editable(classifier: Classifier, owner: str) -> None:
    if classifier.owner != owner:
        raise Conflict(
            f"Classifier {classifier.name!r} was saved by the command line, so an API key can only use it. "
            "Export it and import it to get a copy of your own.",
            code="read_only",
        )


def create(
    reader: Reader,
    *,
    name: str,
    config: ClassifierConfig,
    classes: Sequence[Class],
    contents: Iterable[Content],
    request_key: str = "",
) -> str:
    """Save a classifier, whole or not at all, and return its id. A `request_key` is saved only once.

    `contents` is read between transactions, so it may be slow.
    """
    database, now, origin = reader.database, _now_us(), next(new_ids(request_key))
    classifier = Classifier(id=next(new_ids()), name=name, config=config, created_us=now, updated_us=now)

    @contextmanager
    def step() -> Iterator[Edit]:
        nonlocal classifier
        with database.writing() as connection:
            edit = Edit(connection, classifier)
            yield edit
            edit.save()
        classifier = edit.classifier

    try:
        with database.writing() as connection:
            connection.execute(insert(tables.classifiers).values(_row(classifier)))
        with step() as edit:
            edit.add_classes(classes)
        for batch in batches(contents):
            with step() as edit:
                edit.add_examples(batch)
        with suppress(IntegrityError), step() as edit:
            edit.change(owner=reader.owner, origin=origin, created_us=_now_us())
    finally:
        with suppress(Unavailable):
            _remove_ownerless(database, classifier.id)
    with database.reading() as connection:
        columns = tables.classifiers.c
        return str(connection.scalar(select(columns.id).where(columns.origin == origin)))


def remove(reader: Reader, classifier_id: str) -> None:
    """Its features and images are gone from the database when this returns."""
    with editing(reader, classifier_id) as edit:
        edit.change(owner=None, origin=None)
    _remove_ownerless(reader.database, classifier_id)


def _remove_ownerless(database: Database, classifier_id: str) -> None:
    """Remove this classifier if it has no owner, and any that a killed process left half done."""
    columns, examples = tables.classifiers.c, tables.examples.c
    unwanted = (columns.id == classifier_id) | (columns.updated_us < _now_us() - _ABANDONED_AFTER_US)
    next_one = select(columns.id).where(columns.owner.is_(None) & unwanted).limit(1).with_for_update()
    while True:
        with database.writing() as connection:
            found = connection.scalar(next_one)
            if found is None:
                return
            batch = connection.scalars(
                select(examples.id).where(examples.classifier_id == found).limit(BATCH)
            )
            if not _remove_examples(connection, examples.id.in_(batch.all())):
                connection.execute(delete(tables.classes).where(tables.classes.c.classifier_id == found))
                connection.execute(delete(tables.classifiers).where(columns.id == found))


def _remove_examples(connection: Connection, which: ColumnElement[bool]) -> int:
    chosen = select(tables.examples.c.id).where(which)
    for table in (tables.images, tables.features):
        connection.execute(delete(table).where(table.c.example_id.in_(chosen)))
    return connection.execute(delete(tables.examples).where(which)).rowcount


def _row(classifier: Classifier) -> dict[str, Any]:
    config = classifier.config
    check_text(classifier.name, config.backbone, config.base_set, config.space)
    row = asdict(classifier)
    row.update(row.pop("config"))
    return row


def _to_bytes(features: Floats) -> bytes:
    return features.astype(FLOAT).tobytes()


def _now_us() -> int:
    return time.time_ns() // 1000
