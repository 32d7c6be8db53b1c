import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from models.data.images import count_pixels, decode
from models.errors import LimitExceeded, UnreadableImage
from tests.photos import SUPPORT, saved

PHOTO = Image.open(io.BytesIO(SUPPORT["pagoda"])).resize((96, 64))
RAMP = np.tile(np.linspace(0, 1, 64), (64, 1))


def distance(first, second):
    return np.abs(decode(first, 64).astype(float) - decode(second, 64)).mean()


def png(width, height, depth=8, rows=b""):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_every_ordinary_file_has_its_expected_colours(data):
    folder = data / "image-forms"
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 63
    for name, facts in expected.items():
        pixels = decode((folder / name).read_bytes(), 64)
        if "cropped" in name:  # uses 403 of 65,536 levels
            assert np.ptp(pixels) == 255, name
        else:
            assert pixels.mean((0, 1)) == pytest.approx(facts["mean_rgb"], abs=3), name


@pytest.mark.parametrize(
    ("pattern", "twin"),
    [
        ("exif/Landscape_*.jpg", "exif/Landscape_1.jpg"),
        ("pillow/hopper[._][jbwalLo]*", "pillow/hopper.png"),
        ("derived/[pcao]*", "derived/base.png"),
    ],
)
def test_every_form_of_a_picture_is_upright(data, pattern, twin):
    paths = list((data / "image-forms").glob(pattern))
    assert len(paths) > 5
    for path in paths:
        assert distance(path.read_bytes(), (data / "image-forms" / twin).read_bytes()) < 5, path.name


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_tag_is_applied_once(file_format):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = saved(PHOTO.transpose(Image.Transpose.ROTATE_90), file_format, exif=exif)
    assert distance(turned, saved(PHOTO)) < 8


def test_damaged_exif_does_not_hide_the_picture():
    assert distance(saved(PHOTO, "WEBP", exif=b"Exif\0\0garbage", lossless=True), saved(PHOTO)) == 0


@pytest.mark.parametrize(
    "values",
    [
        (RAMP * 65535).astype(np.uint16),
        (RAMP * 4095).astype(np.uint16),
        (30000 + RAMP * 500).astype(np.uint16),
        (RAMP * 1e6).astype(np.int32),
        (RAMP * 2000 - 1000).astype(np.int32),
        RAMP.astype(np.float32),
        (RAMP * 255).astype(np.float32),
        (RAMP * 1e-4).astype(np.float32),
        np.where(RAMP == 0, np.nan, RAMP).astype(np.float32),
    ],
)
def test_deep_images_keep_their_contrast(values):
    pixels = decode(saved(Image.fromarray(values), "TIFF"), 64)
    assert np.abs(pixels[..., 0] - RAMP * 255).max() < 2


def test_twelve_bit_colour_keeps_its_contrast():
    row = b"\0" + (RAMP[0].repeat(3) * 4095).astype(">u2").tobytes()
    assert np.abs(decode(png(64, 64, 16, row * 64), 64)[..., 0] - RAMP * 255).max() < 18


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_stays_visible(ink):
    drawing = Image.new("RGBA", (64, 64), (ink, ink, ink, 0))
    drawing.paste((ink, ink, ink, 255), (16, 16, 48, 48))
    pixels = decode(saved(drawing), 64)
    assert (pixels[32, 32, 0], pixels[0, 0, 0]) == (ink, 255 - ink)


def test_a_fifty_megapixel_photo_decodes():
    photo = saved(PHOTO.resize((8660, 5774), Image.Resampling.NEAREST), "JPEG")
    assert count_pixels(photo) > 50e6
    assert distance(photo, saved(PHOTO)) < 5


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(LimitExceeded, match="80 megapixels"):
        count_pixels(png(side, side))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"name,label\n", "not a readable image"),
        (saved(PHOTO, "EPS"), "not a readable image"),
        (SUPPORT["flower"][:9000], "cut short"),
        (saved(PHOTO)[:3000], "cut short"),
    ],
    ids=["empty", "text", "eps", "half a jpeg", "half a png"],
)
def test_bad_files_name_their_fault(content, cause):
    with pytest.raises(UnreadableImage, match=cause):
        decode(content, 32)


def test_heic_without_the_extra_names_it():
    script = (
        "import sys; sys.modules['pillow_heif'] = None\n"
        "from models.data.images import decode; decode(b'\\0\\0\\0\\x18ftypheic' + bytes(99), 32)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install pillow-heif" in run.stderr.splitlines()[-1]


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"]), st.integers(0, 300), st.binary(max_size=8)
)
def test_a_damaged_file_decodes_or_raises_our_error(file_format, offset, patch):
    content = saved(PHOTO, file_format)
    try:
        assert decode(content[:offset] + patch + content[offset + len(patch) :], 8).shape == (8, 8, 3)
    except (UnreadableImage, LimitExceeded) as error:
        assert error.code in ("unreadable_image", "image_too_large")
