import io
import os

import numpy as np
import pytest
from fewsight_client import Class, errors
from fewsight_client.folders import IMAGE_SUFFIXES, classes_in
from fewsight_client.inputs import as_classes, as_items
from fewsight_client.items import batches
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from models.data import folders as server_folders
from models.data.images import decode
from tests.photos import SUPPORT, saved

PHOTO = Image.open(io.BytesIO(SUPPORT["flower"])).resize((40, 30))
PIXELS = np.array(PHOTO)
SHAPES = st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 4]))


def file_of(image):
    (item,) = as_items([image], "queries")
    return item.read()


@given(arrays(np.uint8, SHAPES))
def test_an_array_arrives_with_every_pixel_intact(array):
    assert np.array_equal(np.atleast_3d(Image.open(io.BytesIO(file_of(array)))), array)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS / 255,
        (PIXELS / 255).astype(np.float16),
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16) * 257,
        np.asfortranarray(PIXELS),
        PIXELS[..., ::-1].copy()[..., ::-1],
        PIXELS.tolist(),
    ],
)
def test_other_array_types_give_the_same_picture(array):
    assert np.array_equal(decode(file_of(array), 32), decode(saved(PHOTO), 32))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I", "F", "I;16"])
def test_a_pil_image_looks_as_its_file_would(mode):
    image = (PHOTO.convert("L") if mode[0] in "IF" else PHOTO).convert(mode)
    assert np.array_equal(decode(file_of(image), 32), decode(saved(image, "TIFF"), 32))


@pytest.mark.parametrize("file_format", ["PNG", "WEBP", "TIFF"])
def test_a_pil_image_is_turned_upright_as_its_file_is(file_format):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(PHOTO, file_format, exif=exif, lossless=True)
    assert not np.array_equal(decode(data, 32), decode(saved(PHOTO), 32))
    assert np.array_equal(decode(file_of(Image.open(io.BytesIO(data))), 32), decode(data, 32))


@pytest.mark.parametrize(
    ("given", "images", "vectors"),
    [
        (PIXELS, 1, 0),
        (PIXELS[..., 0], 1, 0),
        (np.stack([PIXELS] * 3), 3, 0),
        (np.stack([PIXELS[..., 0]] * 5), 5, 0),
        (PHOTO, 1, 0),
        (io.BytesIO(b"two\nlines"), 1, 0),
        (bytearray(b"file"), 1, 0),
        ((image for image in [PHOTO, PIXELS, b"file", np.ones(4)]), 3, 1),
        (np.ones(8), 0, 1),
        ([0.5, 1.5], 0, 1),
        (np.ones((6, 8)), 0, 6),
        ([[0.5, 1.5], [1, 2]], 0, 2),
        (np.ones((0, 8)), 0, 0),
    ],
)
def test_one_image_is_told_from_many_and_from_features(given, images, vectors):
    kinds = [item.features is None for item in as_items(given, "queries")]
    assert (kinds.count(True), kinds.count(False)) == (images, vectors)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (PIXELS.transpose(2, 0, 1), "channels first"),
        ([PIXELS.transpose(2, 0, 1)], r"queries\[0\].*moves channels last"),
        (PIXELS.astype(float), "between 0 and 1"),
        ([PIXELS, PIXELS / 127.5 - 1], r"queries\[1\].*normalisation"),
        (np.full((8, 8, 3), np.nan), "between 0 and 1"),
        (PIXELS.astype(int) * 2, "between 0 and 255"),
        ([None], "NoneType is not an image"),
        (io.StringIO("text"), "binary mode"),
        ("no/such.jpg", "'no/such.jpg' does not exist"),
        ("", "does not exist"),
    ],
)
def test_input_that_would_need_a_guess_is_refused_with_its_cure(given, words):
    with pytest.raises(errors.InvalidInput, match=words):
        as_items(given, "queries")


def test_queries_are_named_by_path_or_by_key(folders):
    given = [np.array(["photos/b.jpg"]), ["photos"], {"mine": "photos/a.jpg", 7: b"file"}]
    assert [[item.id for item in as_items(images, "queries")] for images in given] == [
        ["photos/b.jpg"],
        ["photos/a.jpg", "photos/b.jpg", "photos/c.jpg"],
        ["mine", "7"],
    ]


def test_classes_are_given_by_mapping_or_by_name_alone(folders):
    flower, fox = as_classes({"flower": "examples/flower", "fox": Class(description="red")})
    assert [item.id for item in flower.examples] == ["examples/flower/1.jpg"]
    assert (fox.fields["description"], fox.examples) == ("red", [])
    assert [entry.fields["name"] for entry in as_classes(["fox", "snail"])] == ["fox", "snail"]
    for bad, words in [({1: []}, "must be text"), ({}, "empty"), ("photos", "no folders")]:
        with pytest.raises(errors.InvalidInput, match=words):
            as_classes(bad)


def test_class_folders_are_read_as_the_command_line_reads_them(tmp_path):
    files = [
        "fox/b.JPG",
        "fox/a/z.png",
        "fox/._b.JPG",
        "fox/notes.txt",
        "fox/@eaDir/t.jpg",
        "__MACOSX/fox/b.jpg",
    ]
    files += [
        "cafe\u0301/1.webp",
        "caf\xe9/2.heic",
        ".git/x.png",
        "loose.jpg",
        os.fsdecode(b"caf\xe8/\xff.png"),
    ]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    (tmp_path / "fox/a/loop").symlink_to(tmp_path / "fox")
    (tmp_path / "linked").symlink_to(tmp_path / "fox/a")
    assert list(classes_in(tmp_path).items()) == list(server_folders.class_folders(tmp_path).items())
    assert len(classes_in(tmp_path)["fox"]) == 2
    assert IMAGE_SUFFIXES == server_folders.IMAGE_SUFFIXES


@given(st.lists(st.integers(0, 40), max_size=30), st.integers(1, 6), st.integers(1, 60))
def test_batches_keep_order_and_stay_within_both_limits(sizes, most, max_bytes):
    items = as_items([bytes(size) for size in sizes], "queries")
    made = list(batches(items, most, max_bytes))
    assert [item for batch in made for item in batch] == items
    for batch in made:
        assert 1 <= len(batch) <= most
        assert len(batch) == 1 or sum(map(len, batch.values())) <= max_bytes
