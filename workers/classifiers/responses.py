"""Stored records as responses."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from workers.classifiers.schemas import (
    ClassifierPage,
    ClassifierSummary,
    EditedClassifier,
    SavedClass,
    SavedClassifier,
    SavedExample,
)
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import Class, Classifier, Example


def _summary(classifier: Classifier, owner: str) -> ClassifierSummary:
    """As `owner` sees it."""
    return ClassifierSummary(
        **vars(classifier) | vars(classifier.config),
        read_only=classifier.owner != owner,
        created_at=datetime.fromtimestamp(classifier.created_us / 10**6, UTC),
        updated_at=datetime.fromtimestamp(classifier.updated_us / 10**6, UTC),
    )


def page(reader: Reader, limit: int, after: str | None) -> ClassifierPage:
    found, cursor = reader.page(limit, after)
    return ClassifierPage(classifiers=[_summary(one, reader.owner) for one in found], next=cursor)


def detail(reader: Reader, classifier_id: str) -> SavedClassifier:
    classifier, classes, shots = reader.outline(classifier_id)
    saved = [
        SavedClass(id=entry.id, name=entry.name, description=entry.description, examples=shots[entry.id])
        for entry in classes
    ]
    return SavedClassifier(**dict(_summary(classifier, reader.owner)), classes=saved)


def edited(
    reader: Reader, classifier_id: str, warnings: Iterable[str], added: Sequence[SavedExample] = ()
) -> EditedClassifier:
    return EditedClassifier(**dict(detail(reader, classifier_id)), added=list(added), warnings=list(warnings))


def saved_examples(examples: Iterable[Example], classes: Iterable[Class]) -> list[SavedExample]:
    labels = {entry.id: entry.name for entry in classes}
    return [SavedExample(**example._asdict(), label=labels[example.class_id]) for example in examples]
