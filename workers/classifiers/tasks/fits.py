"""The fitted classifiers that a process keeps. Each use checks the stored revision, so none is ever stale."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from models import pipeline
from models.confidence.calibration import Calibration, calibrate
from models.episode import Episode, Options
from models.heads.updating import Updater
from models.vectors import Floats
from workers.catalog.spaces import ClassNames, Space, name_vectors
from workers.classifiers.storage.editing import until_fresh
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import Classifier, Snapshot
from workers.classifiers.tasks.intake import reader_for, space_of
from workers.schemas.episodes import ClassSummary
from workers.tasks.context import Context

_LEAST_BYTES = 2**18


@dataclass(frozen=True)
class Fitted:
    """One revision, ready to answer. The episode's rows and classes are in the snapshot's order."""

    snapshot: Snapshot
    space: Space
    names: ClassNames
    calibration: Calibration
    example_ids: list[str]
    summaries: list[ClassSummary]
    warnings: tuple[str, ...]

    def serves(self, classifier: Classifier, space: Space) -> bool:
        """A base set can be built again without any edit of the classifier."""
        return self.snapshot.classifier.revision >= classifier.revision and self.space.base is space.base


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    fitted: Fitted | None = None
    updater: Updater = field(default_factory=Updater)
    size_bytes: int = _LEAST_BYTES


_slots: OrderedDict[str, _Slot] = OrderedDict()  # by classifier id, last used last
_slots_lock = threading.Lock()


def load(context: Context, classifier_id: str) -> Fitted:
    """The classifier with every edit that was acknowledged before this call."""
    reader = reader_for(context)
    classifier = reader.classifier(classifier_id)
    space = space_of(context, classifier)
    with _slots_lock:
        slot = _slots.setdefault(classifier_id, _Slot())
        _slots.move_to_end(classifier_id)
    with slot.lock:  # requests that come together share one fit
        if slot.fitted and slot.fitted.serves(classifier, space):
            return slot.fitted
        with context.stage("fit"):
            fitted = slot.fitted = until_fresh(lambda: _fit(context, reader, classifier_id, slot))
    _evict(context.engine.settings.classifier_cache_mb * 2**20)
    return fitted


def _fit(context: Context, reader: Reader, classifier_id: str, slot: _Slot) -> Fitted:
    snapshot = reader.snapshot(classifier_id)
    space = space_of(context, snapshot.classifier)
    if slot.fitted is None or slot.fitted.space.name != space.name:
        slot.fitted, slot.updater = None, Updater()
    names = _names(context, snapshot, space, slot.fitted)
    labels = {entry.id: index for index, entry in enumerate(snapshot.classes)}
    episode = Episode(
        support=_support(reader, snapshot, slot.fitted),
        labels=np.array([labels[example.class_id] for example in snapshot.examples], np.int64),
        n_way=len(snapshot.classes),
        names=names.vectors,
        named=names.named,
        base=space.base,
        text_slice=space.text_slice,
    )
    slot.fitted = None  # frees its arrays before the new ones are made
    example_ids = [example.id for example in snapshot.examples]
    result = pipeline.fit(
        episode,
        Options(method=snapshot.classifier.config.method),
        solver=lambda problem: slot.updater.solve(problem, example_ids, list(labels)),
    )
    # The support, and about as much again for its projection and the coefficients.
    slot.size_bytes = _LEAST_BYTES + 2 * episode.support.nbytes + slot.updater.size_bytes
    counts = zip(snapshot.classes, episode.shots.tolist(), result.name_used.tolist(), strict=True)
    summaries = [
        ClassSummary(name=entry.name, examples=shots, name_used=used) for entry, shots, used in counts
    ]
    calibration = calibrate(episode, result.head)
    return Fitted(
        snapshot, space, names, calibration, example_ids, summaries, names.warnings + result.warnings
    )


def _names(context: Context, snapshot: Snapshot, space: Space, kept: Fitted | None) -> ClassNames:
    classifier = snapshot.classifier
    if classifier.config.method == "none":
        return ClassNames(None, np.zeros(len(snapshot.classes), bool), ())
    if (
        kept
        and kept.space.base is space.base
        and (kept.snapshot.classifier.config, kept.snapshot.classes) == (classifier.config, snapshot.classes)
    ):
        return kept.names
    with context.stage("names") as progress:
        specs = [entry.spec() for entry in snapshot.classes]
        return name_vectors(context.engine, str(classifier.owner), space, specs, progress)


def _support(reader: Reader, snapshot: Snapshot, kept: Fitted | None) -> Floats:
    """Only the features that the last fit did not have are read."""
    ids = [example.id for example in snapshot.examples]
    if kept is None or not kept.example_ids:
        return reader.features(snapshot.classifier, ids)
    earlier = {example_id: row for row, example_id in enumerate(kept.example_ids)}
    rows = np.array([earlier.get(example_id, -1) for example_id in ids], np.int64)
    new = np.flatnonzero(rows < 0)
    support = kept.calibration.episode.support[rows]
    support[new] = reader.features(snapshot.classifier, [ids[row] for row in new])
    return support


def _evict(max_bytes: int) -> None:
    """The classifier that was used last stays, whatever its size."""
    with _slots_lock:
        total = sum(slot.size_bytes for slot in list(_slots.values())[:-1])
        while total > max_bytes:
            total -= _slots.popitem(last=False)[1].size_bytes
