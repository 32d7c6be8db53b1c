"""Reading saved classifiers. An owner sees its own, and those that the command line saved."""

import re
from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, func, select, tuple_

from models.errors import InvalidInput, NotFound
from models.vectors import Floats
from workers.classifiers.storage import tables
from workers.classifiers.storage.database import open_database
from workers.classifiers.storage.records import (
    FLOAT,
    Class,
    Classifier,
    ClassifierConfig,
    Example,
    Snapshot,
    Stale,
    batches,
    find_class,
)
from workers.settings import SHARED, Settings

_ID = re.compile("[0-9a-f]{32}")
_CLASS_COLUMNS = [tables.classes.c[name] for name in Class._fields]
_EXAMPLE_COLUMNS = [tables.examples.c[name] for name in Example._fields]


class Reader:
    """Each method is one short transaction, or one for each batch."""

    def __init__(self, settings: Settings, owner: str) -> None:
        self.settings, self.database, self.owner = settings, open_database(settings), owner

    def classifier(self, classifier_id: str) -> Classifier:
        with self.database.reading() as connection:
            return find_classifier(connection, self.owner, classifier_id)

    def outline(self, classifier_id: str) -> tuple[Classifier, list[Class], dict[str, int]]:
        """The classifier, its classes, and the number of examples under each class's id."""
        columns = tables.classes.c
        shots = select(func.count()).where(tables.examples.c.class_id == columns.id).scalar_subquery()
        query = select(columns.id, shots).where(columns.classifier_id == classifier_id)
        with self.database.reading() as connection:
            classifier = find_classifier(connection, self.owner, classifier_id)
            return classifier, classes_of(connection, classifier_id), dict(connection.execute(query).all())

    def snapshot(self, classifier_id: str) -> Snapshot:
        with self.database.reading() as connection:
            classifier = find_classifier(connection, self.owner, classifier_id)
            return Snapshot(
                classifier, classes_of(connection, classifier_id), examples_of(connection, classifier_id)
            )

    def page(self, limit: int, after: str | None) -> tuple[list[Classifier], str | None]:
        """Newest first, and the next page's cursor, which stays valid if its classifier is deleted."""
        columns = tables.classifiers.c
        query = select(tables.classifiers).where(columns.owner.in_({self.owner, SHARED}))
        if after is not None:
            created, last_id = _read_cursor(r"([0-9]{1,18})-([0-9a-f]{32})", after)
            query = query.where(tuple_(columns.created_us, columns.id) < (int(created), last_id))
        query = query.order_by(columns.created_us.desc(), columns.id.desc()).limit(limit + 1)
        with self.database.reading() as connection:
            found = [_classifier(row._asdict()) for row in connection.execute(query)]
        if len(found) <= limit:
            return found, None
        return found[:limit], f"{found[limit - 1].created_us}-{found[limit - 1].id}"

    def example_page(
        self, classifier_id: str, label: str | None, limit: int, after: str | None
    ) -> tuple[Snapshot, str | None]:
        """A snapshot with only some examples, oldest first, and the cursor of the next page."""
        columns = tables.examples.c
        query = select(columns.position, *_EXAMPLE_COLUMNS).order_by(columns.position).limit(limit + 1)
        if after is not None:
            query = query.where(columns.position > int(*_read_cursor(r"([0-9]{1,18})", after)))
        with self.database.reading() as connection:
            classifier = find_classifier(connection, self.owner, classifier_id)
            classes = classes_of(connection, classifier_id)
            if label is None:
                query = query.where(columns.classifier_id == classifier_id)
            else:
                query = query.where(columns.class_id == find_class(classes, label).id)
            rows = connection.execute(query).all()
        cursor = str(rows[limit - 1].position) if len(rows) > limit else None
        return Snapshot(classifier, classes, [Example(*row[1:]) for row in rows[:limit]]), cursor

    def image(self, classifier_id: str, example_id: str) -> bytes:
        with self.database.reading() as connection:
            find_classifier(connection, self.owner, classifier_id)
            if not find_example(connection, classifier_id, example_id).has_image:
                raise NotFound(
                    "This example came as `features` or `sha256`, so no image of it is kept.", code="no_image"
                )
            return _values(connection, tables.images, [example_id])[0]

    def images(self, example_ids: Sequence[str]) -> list[bytes]:
        """For a batch of a snapshot's examples that have images. Raises `Stale` if one is gone."""
        with self.database.reading() as connection:
            return _values(connection, tables.images, example_ids)

    def features(self, classifier: Classifier, example_ids: Sequence[str]) -> Floats:
        """(n, dim) for examples of a snapshot. Raises `Stale` if one is gone, or is now in another space."""
        rows = np.empty((len(example_ids), classifier.config.dim), np.float32)
        done = 0
        for batch in batches(example_ids):
            with self.database.reading() as connection:
                current = find_classifier(connection, self.owner, classifier.id)
                if current.config.space != classifier.config.space:
                    raise Stale
                data = b"".join(_values(connection, tables.features, batch))
            rows[done : done + len(batch)] = np.frombuffer(data, FLOAT).reshape(len(batch), -1)
            done += len(batch)
        return rows


def find_classifier(
    connection: Connection, owner: str, classifier_id: str, *, lock: bool = False
) -> Classifier:
    """With `lock`, other edits of it wait until this transaction ends."""
    columns = tables.classifiers.c
    query = select(tables.classifiers).where(_has_id(tables.classifiers, classifier_id))
    query = query.where(columns.owner.in_({owner, SHARED}))
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(
            f"There is no classifier {classifier_id[:200]!r}. GET /classifiers lists them with their ids.",
            code="unknown_classifier",
        )
    return _classifier(row._asdict())


def find_example(connection: Connection, classifier_id: str, example_id: str) -> Example:
    query = select(*_EXAMPLE_COLUMNS).where(_has_id(tables.examples, example_id))
    row = connection.execute(query.where(tables.examples.c.classifier_id == classifier_id)).first()
    if row is None:
        raise NotFound(
            f"The classifier has no example {example_id[:200]!r}. Its examples and its report give ids.",
            code="unknown_example",
        )
    return Example(*row)


def classes_of(connection: Connection, classifier_id: str) -> list[Class]:
    columns = tables.classes.c
    query = select(*_CLASS_COLUMNS).where(columns.classifier_id == classifier_id).order_by(columns.position)
    return list(map(Class._make, connection.execute(query).all()))


def examples_of(connection: Connection, classifier_id: str) -> list[Example]:
    columns = tables.examples.c
    query = select(*_EXAMPLE_COLUMNS).where(columns.classifier_id == classifier_id).order_by(columns.position)
    return list(map(Example._make, connection.execute(query).all()))


def _classifier(row: dict[str, object]) -> Classifier:
    config = ClassifierConfig(**{field.name: row.pop(field.name) for field in fields(ClassifierConfig)})  # type: ignore[arg-type]
    return Classifier(config=config, **row)  # type: ignore[arg-type]


def _has_id(table: Table, given: str) -> ColumnElement[bool]:
    """Text that is not an id matches nothing, and is not sent to the driver, which may reject it."""
    return table.c.id == (given if _ID.fullmatch(given) else "")


def _values(connection: Connection, table: Table, example_ids: Sequence[str]) -> list[bytes]:
    rows = connection.execute(select(table).where(table.c.example_id.in_(example_ids)))
    found: dict[str, bytes] = {row.example_id: row.data for row in rows}
    if len(found) < len(example_ids):
        raise Stale
    return [found[example_id] for example_id in example_ids]


def _read_cursor(pattern: str, cursor: str) -> tuple[str, ...]:
    if match := re.fullmatch(pattern, cursor):
        return match.groups()
    raise InvalidInput(
        f"`after` is {cursor[:100]!r}, which no page gave. Send the last page's `next` as it is."
    )
