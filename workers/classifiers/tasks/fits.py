"""The fitted classifiers that a process keeps. Each use checks the stored revision, so none is ever stale."""

import functools
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache

from models import pipeline
from models.heads.updating import Updater
from models.options import Options
from models.vectors import Floats
from workers.catalog.spaces import ClassNames, Space
from workers.classifiers.storage.records import Classifier, Snapshot, retry_if_stale
from workers.classifiers.tasks.inputs import reader_for, space_of
from workers.tasks.context import Context
from workers.tasks.predictions import NamedModel, summarise_classes

_LEAST_BYTES = 2**18


@dataclass(frozen=True)
class FittedClassifier:
    """One revision, ready to answer. The model's rows and classes are in the snapshot's order."""

    snapshot: Snapshot
    names: ClassNames
    named: NamedModel


@dataclass
class _Slot:
    classifier_id: str
    lock: threading.Lock = field(default_factory=threading.Lock)
    fitted: FittedClassifier | None = None
    updater: Updater = field(default_factory=Updater)
    size_bytes: int = _LEAST_BYTES


class _Slots:
    """Keeps the classifier that was fitted last, whatever its size, and others within a budget."""

    def __init__(self, max_bytes: int) -> None:
        self._last: _Slot | None = None
        self._others: LRUCache[str, _Slot] = LRUCache(max_bytes, attrgetter("size_bytes"))
        self._alive: WeakValueDictionary[str, _Slot] = WeakValueDictionary()  # also those being fitted
        self._lock = threading.Lock()

    def get(self, classifier_id: str) -> _Slot:
        with self._lock:
            kept = self._others.get(classifier_id)  # this counts as a use
            return kept or self._alive.setdefault(classifier_id, _Slot(classifier_id))

    def keep(self, slot: _Slot) -> None:
        with self._lock, suppress(ValueError):  # the previous one may be larger than the budget
            previous, self._last = self._last, slot
            self._others.pop(slot.classifier_id, None)
            if previous is not None and previous is not slot:
                self._others[previous.classifier_id] = previous


_slots = functools.cache(_Slots)


def load(context: Context, classifier_id: str) -> FittedClassifier:
    """The classifier with every edit that was acknowledged before this call."""
    classifier = reader_for(context).classifier(classifier_id)
    space, slots = space_of(context, classifier), _slots(context.engine.settings.classifier_cache_mb * 2**20)
    slot = slots.get(classifier_id)
    with slot.lock:  # requests that come together share one fit
        if not (slot.fitted and _is_current(slot.fitted, classifier, space)):
            with context.stage("fit"):
                slot.fitted = _fit(context, slot)
            slots.keep(slot)
        return slot.fitted


def _is_current(fitted: FittedClassifier, classifier: Classifier, space: Space) -> bool:
    """A base set can be built again without any edit of the classifier."""
    same_base = fitted.named.space.base is space.base
    return same_base and fitted.snapshot.classifier.revision >= classifier.revision


@retry_if_stale
def _fit(context: Context, slot: _Slot) -> FittedClassifier:
    snapshot = reader_for(context).snapshot(slot.classifier_id)
    space, specs = space_of(context, snapshot.classifier), [entry.spec() for entry in snapshot.classes]
    if slot.fitted is None or slot.fitted.named.space.name != space.name:
        slot.fitted, slot.updater = None, Updater()
    method = snapshot.classifier.config.method
    as_owner = replace(context, owner=str(snapshot.classifier.owner))
    names = _kept_names(slot.fitted, snapshot, space) or as_owner.class_names(space, specs, method)
    positions = {entry.id: index for index, entry in enumerate(snapshot.classes)}
    labels = np.array([positions[example.class_id] for example in snapshot.examples], np.int64)
    ids = [example.id for example in snapshot.examples]
    episode = space.episode(_support(context, snapshot.classifier, ids, slot.fitted), labels, names)
    slot.fitted = None  # frees its arrays before the new ones are made
    solver = functools.partial(slot.updater.solve, row_ids=ids, class_ids=list(positions))
    model = pipeline.fit(episode, Options(method=method), solver=solver)
    model.calibration()  # now, while the lock keeps other requests from repeating it
    # The support, and about as much again for its projection and the coefficients.
    slot.size_bytes = _LEAST_BYTES + 2 * episode.support.nbytes + slot.updater.size_bytes
    classes, unusable = summarise_classes(specs, episode, model.name_used)
    named = NamedModel(model, space, classes, ids, names.warnings + unusable)
    return FittedClassifier(snapshot, names, named)


def _kept_names(kept: FittedClassifier | None, snapshot: Snapshot, space: Space) -> ClassNames | None:
    if kept is None or kept.named.space.base is not space.base or kept.snapshot.classes != snapshot.classes:
        return None
    return kept.names if kept.snapshot.classifier.config == snapshot.classifier.config else None


def _support(
    context: Context, classifier: Classifier, ids: list[str], kept: FittedClassifier | None
) -> Floats:
    """Only the features that the last fit did not have are read."""
    if kept is None or not kept.named.example_ids:
        return reader_for(context).features(classifier, ids)
    earlier = {example_id: row for row, example_id in enumerate(kept.named.example_ids)}
    rows = np.array([earlier.get(example_id, -1) for example_id in ids], np.int64)
    support, new = kept.named.model.episode.support[rows], np.flatnonzero(rows < 0)
    support[new] = reader_for(context).features(classifier, [ids[row] for row in new])
    return support
