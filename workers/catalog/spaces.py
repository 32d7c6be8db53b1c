"""From a request's `backbone`, `base_set` and classes to what the pipeline needs to know about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE, FAST, SIGLIP2_BASE, Backbone
from models.backbones.trained import BASE_SET_FILE
from models.base_sets.base_set import SHIPPED_PATH, BaseSet
from models.episode import Episode
from models.errors import InvalidInput
from models.vectors import Flags, Floats, Integers
from workers.catalog.backbones import find_backbone
from workers.catalog.base_sets import BUILT_IN_NAME, backbone_of, find_base_set, load_base_set
from workers.catalog.name_encoders import OWN_VECTORS, SIGLIP2, encode_names
from workers.engine.engine import Engine, OnProgress
from workers.schemas.items import ClassSpec

_NAMES_IN_A_WARNING = 10


@dataclass(frozen=True)
class Space:
    """A feature space. Without a backbone it takes features and refuses images."""

    name: str  # what answers give as `space`
    dim: int
    backbone: Backbone | None = None
    base: BaseSet | None = None

    @property
    def backbone_name(self) -> str | None:
        return self.backbone.name if self.backbone else None

    @property
    def name_encoder(self) -> str | None:
        """What turns class names into vectors here; None where names cannot be used."""
        if self.base is not None:
            return self.base.name_encoder
        return SIGLIP2 if self.backbone and self.backbone.text_slice else None

    def episode(self, support: Floats, labels: Integers, names: "ClassNames") -> Episode:
        """The pipeline's input. The text tower's slice counts only if that tower made the names."""
        return Episode(
            support=support,
            labels=labels,
            n_way=len(names.named),
            names=names.vectors,
            named=names.named,
            base=self.base,
            text_slice=self.backbone.text_slice if self.backbone and self.name_encoder == SIGLIP2 else None,
        )


@dataclass(frozen=True)
class ClassNames:
    """`Episode.names` (n_way, s) and `Episode.named` (n_way,). `vectors` is None if no class has one."""

    vectors: Floats | None
    named: Flags
    warnings: list[str]


def resolve_space(engine: Engine, owner: str, backbone: str | None, base_set: str | None) -> Space:
    """A null backbone is the base set's, else the default. A null base set is the backbone's own, if any."""
    if base_set is None or base_set == BUILT_IN_NAME:
        record = find_backbone(engine.settings, backbone, owner)
        if base_set is not None and not set(record.parts) <= set(BUILT_IN[DEFAULT_BACKBONE].parts):
            raise _other_space(base_set, BUILT_IN[DEFAULT_BACKBONE].space, record)
        return Space(record.space, record.dim, record, _default_base_set(engine, record))
    base = load_base_set(engine.cache, find_base_set(engine.settings, base_set, owner))
    backbone = backbone or backbone_of(base.space)
    if backbone is None:
        return Space(base.space, base.features.shape[1], None, base)
    record = find_backbone(engine.settings, backbone, owner)
    if record.space != base.space:
        raise _other_space(base_set, base.space, record)
    return Space(record.space, record.dim, record, base)


def backbone_space(engine: Engine, owner: str, backbone: str | None) -> Space:
    """For work that needs no base set."""
    record = find_backbone(engine.settings, backbone, owner)
    return Space(record.space, record.dim, record)


def name_vectors(
    engine: Engine, owner: str, space: Space, classes: Sequence[ClassSpec], progress: OnProgress | None = None
) -> ClassNames:
    """Each class's own `semantic` vector, else the one that its name encodes to in this space."""
    encoder = space.name_encoder
    if encoder is None:
        warning = (
            "Class names were not used, because these features have no text tower and no base set. "
            "Build one with `fewsight base-set build`."
        )
        return ClassNames(None, np.zeros(len(classes), bool), [warning])
    dim = SIGLIP2_BASE.dim if space.base is None else space.base.names.shape[1]
    rows = [None if spec.semantic is None else _semantic(spec.name, spec.semantic, dim) for spec in classes]
    by_name = [spec for spec in classes if spec.semantic is None]
    encoded = iter(encode_names(engine, owner, encoder, by_name, progress))
    rows = [next(encoded) if row is None else row for row in rows]
    named = np.array([row is not None for row in rows])
    vectors = np.stack([np.zeros(dim, np.float32) if row is None else row for row in rows])
    unnamed = [spec.name for spec, row in zip(classes, rows, strict=True) if row is None]
    warnings = [f"Names were not used for {without_vectors(unnamed, encoder)}"] if unnamed else []
    return ClassNames(vectors if named.any() else None, named, warnings)


def without_vectors(names: Sequence[str], encoder: str) -> str:
    """The end of a sentence that lists classes with no name vector, and gives the cause and the cure."""
    if encoder == OWN_VECTORS:
        return f"{quote_some(names)}: no `semantic` vector was given. This base set needs one for each class."
    return f"{quote_some(names)}: GloVe knows none of the words. Use common English words, or SigLIP 2 names."


def quote_some(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    rest = len(names) - _NAMES_IN_A_WARNING
    return ", ".join(map(repr, names[:_NAMES_IN_A_WARNING])) + (f" and {rest} more" if rest > 0 else "")


def _default_base_set(engine: Engine, backbone: Backbone) -> BaseSet | None:
    fused, tower = BUILT_IN[DEFAULT_BACKBONE], backbone.parts[0]
    if backbone == fused:
        return load_base_set(engine.cache, SHIPPED_PATH)
    if tower in fused.parts:
        part = fused.slices[fused.parts.index(tower)]
        return load_base_set(engine.cache, SHIPPED_PATH, (part.start, part.stop, backbone.space))
    if tower == FAST:
        return load_base_set(engine.cache, SHIPPED_PATH.with_stem(f"{SHIPPED_PATH.stem}_fast"))
    if tower.architecture == "trained":
        return load_base_set(engine.cache, Path(tower.source, BASE_SET_FILE))
    return None


def _semantic(name: str, values: list[float], dim: int) -> Floats:
    if len(values) != dim:
        raise InvalidInput(
            f"Class {name!r}: `semantic` has {len(values)} values where this base set's name vectors have "
            f"{dim}. Send a vector of the kind that the base set was built with.",
            code="dimension_mismatch",
        )
    # Only the direction counts, and JSON numbers can lie outside float32's range.
    vector: Floats = (np.array(values) / max(map(abs, values))).astype(np.float32)
    return vector


def _other_space(base_set: str, space: str, backbone: Backbone) -> InvalidInput:
    return InvalidInput(
        f"Base set {base_set!r} holds features of the space {space}, but backbone {backbone.name!r} makes "
        f"{backbone.space}. Leave one of the two out, or build the base set again with this backbone.",
        code="space_mismatch",
    )
