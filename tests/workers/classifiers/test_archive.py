import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from models.backbones.records import BUILT_IN
from models.errors import FewsightError, InvalidInput, LimitExceeded
from tests.photos import noise
from tests.workers.classifiers.stock import SETUP, edit, everything, row_counts, save
from workers.classifiers import archive
from workers.classifiers.archive import export_classifier, import_classifier


def exported(reader, classifier_id):
    file = io.BytesIO()
    export_classifier(reader, classifier_id, file)
    return file.getvalue()


def repacked(data, members=None, **fields):
    """As a ZIP tool would pack it again, with other members (None leaves one out) and manifest fields."""
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        files = {name: source.read(name) for name in source.namelist()}
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | fields, indent=2).encode(
        "utf-8-sig"
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        for name, value in reversed((files | (members or {})).items()):
            if value is not None:
                target.writestr(name, value)
    return file.getvalue()


def test_an_archive_moves_everything_between_databases(settings, sqlite, reader):
    original = save(sqlite, 300)
    data = exported(sqlite, original)
    copy = import_classifier(reader, io.BytesIO(data))
    assert everything(reader, copy.id) == everything(sqlite, original)
    assert exported(reader, copy.id) == data


@pytest.mark.parametrize("examples", [0, 4])
def test_an_archive_that_was_packed_again_imports_under_a_new_name(settings, sqlite, examples):
    original = save(sqlite, examples)
    data = repacked(exported(sqlite, original), {"__MACOSX/._manifest.json": b"x"})
    copy = import_classifier(sqlite, io.BytesIO(data), "copy")
    assert everything(sqlite, copy.id) == ("copy", *everything(sqlite, original)[1:])


EXAMPLE = {"label": 0, "name": None, "sha256": None, "has_image": False}
CLASS = {"name": "same", "description": None, "semantic": None}
SMALL = BUILT_IN["dinov2-small"]


@pytest.mark.parametrize(
    ("members", "fields", "reason"),
    [
        ({"manifest.json": None}, {}, "manifest.json is missing"),
        ({"manifest.json": b"{"}, {}, "manifest.json: Invalid JSON"),
        ({}, {"format": "other"}, "manifest.json, format"),
        ({}, {"version": 2, "classes": "laid out anew"}, "format version 2, and this Fewsight reads up to 1"),
        ({}, {"classes": []}, "manifest.json, classes"),
        ({}, {"classes": [CLASS, CLASS]}, "same name"),
        ({}, {"name": "a\0"}, "NUL"),
        ({}, {"examples": [EXAMPLE | {"label": 2}] * 4}, "class that is not listed"),
        ({}, {"dim": 9}, "4 rows of 9 values"),
        ({}, {"backbone": SMALL.name, "space": SMALL.space}, "8 values where its space has 384"),
        ({"features.f32": np.full(32, np.nan, "<f4").tobytes()}, {}, "not a unit vector"),
        ({"features.f32": bytes(128)}, {}, "not a unit vector"),
        ({"images/3.webp": None}, {}, "images/3.webp is missing"),
        ({"images/3.webp": noise(0)}, {}, "images/3.webp is not a reduced WebP"),
    ],
)
def test_a_bad_archive_is_refused_with_the_reason_and_saves_nothing(
    settings, sqlite, members, fields, reason
):
    data, before = repacked(exported(sqlite, save(sqlite)), members, **fields), row_counts(sqlite)
    with pytest.raises(InvalidInput, match=reason):
        import_classifier(sqlite, io.BytesIO(data))
    assert row_counts(sqlite) == before


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_MANIFEST_BYTES", "MAX_KEPT_IMAGE_BYTES"])
def test_an_oversized_archive_is_refused(settings, sqlite, monkeypatch, limit):
    data = exported(sqlite, save(sqlite))
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(LimitExceeded, match="over the limit of 100"):
        import_classifier(sqlite, io.BytesIO(data))


@hypothesis_settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_damage_to_any_byte_is_refused_or_harmless(settings, sqlite, place, flip, cut):
    found, _ = sqlite.page(1, None)
    original = found[0].id if found else save(sqlite, 1)
    data = bytearray(exported(sqlite, original))
    data[place % len(data)] ^= flip
    try:
        copy = import_classifier(sqlite, io.BytesIO(data[: place % len(data)] if cut else data))
    except FewsightError as error:
        assert error.code in ("damaged_archive", "archive_too_large")
    else:
        assert everything(sqlite, copy.id) == everything(sqlite, original)


def test_an_archive_for_a_backbone_and_base_set_that_are_not_here_imports_with_warnings(settings, sqlite):
    original = save(sqlite, config=replace(SETUP, backbone="elsewhere", base_set="theirs"))
    warnings = import_classifier(sqlite, io.BytesIO(exported(sqlite, original))).warnings
    assert "embeds its images again" in warnings[0] and "no base set 'theirs'" in warnings[1]


def test_an_export_that_an_edit_overtakes_holds_one_whole_revision(settings, sqlite, monkeypatch):
    original, images = save(sqlite), sqlite.images

    def overtaken(example_ids):
        monkeypatch.undo()
        with edit(sqlite, original) as change:
            change.remove_class("odd")
        return images(example_ids)

    monkeypatch.setattr(sqlite, "images", overtaken)
    copy = import_classifier(sqlite, io.BytesIO(exported(sqlite, original)))
    assert (copy.class_count, everything(sqlite, copy.id)) == (1, everything(sqlite, original))
