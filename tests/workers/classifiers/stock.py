"""Small classifiers, stored without a backbone."""

from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from models.vectors import unit
from tests.photos import noise
from workers.classifiers.storage import editing, tables
from workers.classifiers.storage.images import reduce
from workers.classifiers.storage.records import Class, ClassifierConfig, Content, Example, new_ids

FIXTURES = Path(__file__).parent / "fixtures"
SETUP = ClassifierConfig(backbone=None, base_set=None, space="features:test", dim=8, method="none")


def content(class_id, seed, *, image=True):
    picture = reduce(noise(seed), 224) if image else None
    example = Example(next(new_ids()), class_id, f"{seed}.png", None, image)
    return Content(example, unit(np.random.default_rng(seed).normal(size=SETUP.dim)), picture)


def save(reader, examples=4, *, contents=None, **fields):
    """Classes "even" and "odd". Every third example has no image. `contents` maps the classes to others."""
    classes = [
        Class(next(new_ids()), "even", "divisible", [1.0, 2.0]),
        Class(next(new_ids()), "odd", None, None),
    ]
    made = (content(classes[seed % 2].id, seed, image=seed % 3 != 2) for seed in range(examples))
    fields = {"name": "numbers", "config": SETUP} | fields
    return editing.create(
        reader,
        classes=classes,
        contents=contents(classes) if contents else made,
        **fields,
    )


def edit(reader, classifier_id):
    return editing.editing(reader, classifier_id)


def row_counts(reader):
    with reader.database.reading() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in tables.metadata.tables.items()
        }


def everything(reader, classifier_id):
    """All that a classifier holds, without its ids and times."""
    snapshot = reader.snapshot(classifier_id)
    names = {entry.id: entry.name for entry in snapshot.classes}
    return (
        snapshot.classifier.name,
        snapshot.classifier.config,
        [entry[1:] for entry in snapshot.classes],
        [(names[example.class_id], *example[2:]) for example in snapshot.examples],
        reader.features(snapshot.classifier, [example.id for example in snapshot.examples]).tolist(),
        reader.images([example.id for example in snapshot.examples if example.has_image]),
    )
