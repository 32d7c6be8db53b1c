"""A classifier as one ZIP file. Nothing in it is code, and nothing is unpacked to disk.

manifest.json     `Manifest`
features.f32      a row of `dim` little-endian float32 values for each example, in the manifest's order
images/N.webp     the reduced image of example N, where `has_image`
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO, Annotated, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from models.errors import FewsightError, InvalidInput, LimitExceeded
from workers.catalog.backbones import list_backbones
from workers.catalog.base_sets import find_base_set
from workers.classifiers.responses import edited
from workers.classifiers.schemas import Description, EditedClassifier, ExampleName, SavedMethod
from workers.classifiers.storage import editing
from workers.classifiers.storage.images import MAX_KEPT_IMAGE_BYTES, check_kept_image
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import (
    FLOAT,
    Class,
    ClassifierConfig,
    Content,
    Example,
    batches,
    check_size,
    new_ids,
    retry_if_stale,
)
from workers.schemas.items import Direction, Name, name_key
from workers.settings import Settings

M = TypeVar("M", bound=BaseModel)

VERSION = 1
MEDIA_TYPE = "application/zip"
MAX_ARCHIVE_BYTES = 32 * 2**30  # packed or unpacked; the largest classifier of photos is about half of this
MAX_MANIFEST_BYTES = 256 * 2**20

_MANIFEST = "manifest.json"
_FEATURES = "features.f32"
_MAX_DIM = 16_384
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


class Header(BaseModel):
    """What every version's manifest starts with."""

    format: Literal["fewsight-classifier"]
    version: PositiveInt


class ArchivedClass(BaseModel):
    name: Name
    description: Description | None
    semantic: Direction | None


class ArchivedExample(BaseModel):
    label: NonNegativeInt  # an index into `classes`
    name: ExampleName | None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
    has_image: bool


class Manifest(Header):
    name: Name
    backbone: Name | None
    base_set: Name | None
    space: Annotated[str, Field(max_length=1000)]
    dim: Annotated[int, Field(ge=1, le=_MAX_DIM)]
    method: SavedMethod
    classes: Annotated[list[ArchivedClass], Field(min_length=1, fail_fast=True)]
    examples: Annotated[list[ArchivedExample], Field(fail_fast=True)]


@retry_if_stale
def export_classifier(reader: Reader, classifier_id: str, file: IO[bytes]) -> None:
    """Write one revision to a file that can seek. Equal classifiers give equal bytes."""
    snapshot = reader.snapshot(classifier_id)
    labels = {entry.id: index for index, entry in enumerate(snapshot.classes)}
    manifest = Manifest(
        format="fewsight-classifier",
        version=VERSION,
        name=snapshot.classifier.name,
        **asdict(snapshot.classifier.config),
        classes=[ArchivedClass(**entry._asdict()) for entry in snapshot.classes],
        examples=[ArchivedExample(label=labels[row.class_id], **row._asdict()) for row in snapshot.examples],
    )
    file.seek(0)
    file.truncate()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
        with archive.open(zipfile.ZipInfo(_FEATURES), "w", force_zip64=True) as member:
            for ids in batches(example.id for example in snapshot.examples):
                member.write(reader.features(snapshot.classifier, ids).astype(FLOAT).tobytes())
        pictured = ((index, row.id) for index, row in enumerate(snapshot.examples) if row.has_image)
        for batch in batches(pictured):
            indices, example_ids = zip(*batch, strict=True)
            for index, image in zip(indices, reader.images(example_ids), strict=True):
                archive.writestr(zipfile.ZipInfo(_image_name(index)), image)


def import_classifier(
    reader: Reader, file: IO[bytes], name: str | None = None, request_key: str = ""
) -> EditedClassifier:
    """Save the archive as a new classifier. It needs no backbone, as the features come with it.

    The same archive and name under the same `request_key` are saved only once.
    """
    with _open(file) as archive:
        manifest = _read_manifest(archive)
        config = ClassifierConfig(**manifest.model_dump(include=set(ClassifierConfig.__dataclass_fields__)))
        warnings = _missing_here(reader.settings, reader.owner, config)
        ids = new_ids()
        classes = [Class(next(ids), **dict(entry)) for entry in manifest.classes]
        checksums = [member.CRC for member in archive.infolist()]
        classifier_id = editing.create(
            reader,
            name=name or manifest.name,
            config=config,
            classes=classes,
            contents=_read_contents(archive, manifest, classes, ids),
            request_key=request_key and repr((reader.owner, request_key, name, checksums)),
        )
    return edited(reader, classifier_id, warnings)


def archived_name(file: IO[bytes]) -> str:
    with _open(file) as archive:
        return _read_manifest(archive).name


def _open(file: IO[bytes]) -> zipfile.ZipFile:
    with _unpacking():
        return zipfile.ZipFile(file)


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    """The version is read first, as a newer manifest need not fit today's."""
    _check_bytes("it unpacks to", sum(member.file_size for member in archive.infolist()), MAX_ARCHIVE_BYTES)
    text = _read_member(archive, _MANIFEST, MAX_MANIFEST_BYTES).decode("utf-8-sig", "replace")
    version = _parse(Header, text).version
    if version > VERSION:
        raise InvalidInput(
            f"The archive has format version {version}, and this Fewsight reads up to {VERSION}. Upgrade it.",
            code="archive_too_new",
        )
    manifest = _parse(Manifest, text)
    check_size(len(manifest.classes), len(manifest.examples))
    if len({name_key(entry.name) for entry in manifest.classes}) < len(manifest.classes):
        raise _damaged("two classes have the same name.")
    if any(example.label >= len(manifest.classes) for example in manifest.examples):
        raise _damaged("an example belongs to a class that is not listed.")
    if _find_member(archive, _FEATURES).file_size != 4 * manifest.dim * len(manifest.examples):
        raise _damaged(f"{_FEATURES} does not hold {len(manifest.examples):,} rows of {manifest.dim} values.")
    return manifest


def _read_contents(
    archive: zipfile.ZipFile, manifest: Manifest, classes: list[Class], ids: Iterator[str]
) -> Iterator[Content]:
    with _unpacking(), archive.open(_FEATURES) as rows:
        for index, entry in enumerate(manifest.examples):
            features = np.frombuffer(rows.read(4 * manifest.dim), FLOAT, manifest.dim)
            if not (np.abs(features).max() < 2 and abs(np.linalg.norm(features) - 1) < 0.01):
                raise _damaged(f"the features of example {index} are not a unit vector.")
            image = _read_image(archive, _image_name(index)) if entry.has_image else None
            example = Example(next(ids), classes[entry.label].id, entry.name, entry.sha256, entry.has_image)
            yield Content(example, features, image)


def _read_image(archive: zipfile.ZipFile, name: str) -> bytes:
    image = _read_member(archive, name, MAX_KEPT_IMAGE_BYTES)
    try:
        check_kept_image(image)
    except FewsightError:
        raise _damaged(f"{name} is not a reduced WebP image.") from None
    return image


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    member = _find_member(archive, name)
    _check_bytes(f"{name} has", member.file_size, max_bytes)
    with _unpacking(), archive.open(member) as file:
        return file.read(member.file_size + 1)  # bounded, whatever the packed data would expand to


def _find_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise _damaged(f"{name} is missing.") from None
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _damaged(f"{name} is packed by a method other than deflate.")
    return member


def _parse(model: type[M], text: str) -> M:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    raise _damaged(f"{_MANIFEST}{place and ', '}{place}: {fault['msg'][:200]}.")


def _missing_here(settings: Settings, owner: str, config: ClassifierConfig) -> list[str]:
    """It is imported all the same, since its images can be embedded again for a backbone that is here."""
    warnings = []
    known = {info.name: info for info in list_backbones(settings, owner)}
    info = known.get(config.backbone or "")
    if info and info.space == config.space and info.dim != config.dim:
        raise _damaged(f"its features have {config.dim} values where its space has {info.dim}.")
    if config.backbone and (info is None or info.space not in (None, config.space)):
        warnings.append(
            f"This server has no backbone for the space {config.space}. Before predicting, set the "
            "classifier's `backbone`, which embeds its images again."
        )
    if config.base_set:
        try:
            find_base_set(settings, config.base_set, owner)
        except InvalidInput as error:
            warnings.append(error.detail)
    return warnings


def _check_bytes(what: str, size_bytes: int, max_bytes: int) -> None:
    if size_bytes > max_bytes:
        raise LimitExceeded(
            f"The archive is too large: {what} {size_bytes:,} bytes, over the limit of {max_bytes:,}. "
            "Export a smaller classifier.",
            code="archive_too_large",
        )


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise _damaged(f"it cannot be unpacked ({str(error)[:100] or 'it is cut short'}).") from error


def _damaged(reason: str) -> InvalidInput:
    return InvalidInput(
        f"The archive is damaged, or is not a Fewsight classifier: {reason} Export or copy it again.",
        code="damaged_archive",
    )


def _image_name(index: int) -> str:
    return f"images/{index}.webp"
