"""The one image decoder, for serving, evaluation and training.

It gives the picture that a person would see: the first frame, upright, on white where it is transparent,
with 16-bit and float data brought to a visible range. Colour profiles are ignored.
"""

import functools
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from models.errors import FewsightError, LimitExceeded, UnreadableImage

# Part of every feature space's name: raise it when a change here moves any pixel.
DECODER_VERSION = 1

MAX_IMAGE_BYTES = 512 * 2**20
MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 250_000_000  # JPEGs are decoded at down to an eighth of their side

Pixels = NDArray[np.uint8]

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_JPEG_FORMATS = ("JPEG", "MPO")
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_FLAT_LEVELS = 64  # deep images that would span fewer of the 256 levels are stretched
_LARGE_PIXELS = 20_000_000
_large_decodes = threading.Semaphore(2)  # each can take most of a gigabyte


def decode(data: bytes, size: int, *, enlarge: bool = True) -> Pixels:
    """Decode an image file and squash it to (size, size, 3). Without `enlarge`, a shorter side stays."""
    with _opened(data) as image:
        if image.format in _JPEG_FORMATS:
            image.draft("RGB", (size, size))
        with _large_decodes if image.width * image.height > _LARGE_PIXELS else nullcontext():
            picture = _visible(image)
            shape = (size, size) if enlarge else (min(picture.width, size), min(picture.height, size))
            return np.array(picture.resize(shape, Image.Resampling.BICUBIC, reducing_gap=3))


def count_pixels(data: bytes) -> int:
    """Width times height, from the header alone. Raises what `decode` would for a bad header."""
    with _opened(data) as image:
        return image.width * image.height


def check_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_IMAGE_BYTES:
        raise LimitExceeded(
            f"the file is over the limit of {MAX_IMAGE_BYTES >> 20} MiB. Save it smaller.",
            code="image_too_large",
        )


@functools.cache
def _formats() -> tuple[str, ...]:
    Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS  # Pillow's own limit is below a 200 MP phone's photos
    try:
        import pillow_heif
    except ImportError:
        return _FORMATS
    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Open within the limits, and turn whatever a codec raises, then or later, into our errors."""
    if not data:
        raise UnreadableImage("the file is empty. Send the image's bytes.")
    check_file_size(len(data))
    try:
        with Image.open(io.BytesIO(data), formats=_formats()) as image:
            limit = MAX_JPEG_PIXELS if image.format in _JPEG_FORMATS else MAX_PIXELS
            if image.width * image.height > limit:
                raise Image.DecompressionBombError
            yield image
    except (FewsightError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise LimitExceeded(
            f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"({MAX_JPEG_PIXELS // 10**6} for JPEG). Scale it down.",
            code="image_too_large",
        ) from None
    except UnidentifiedImageError:
        raise _unknown_format(data) from None
    except Exception as error:  # codecs raise OSError, ValueError, SyntaxError, RuntimeError and more
        raise UnreadableImage("the image is damaged or cut short. Save or copy it again.") from error


def _unknown_format(data: bytes) -> UnreadableImage:
    if data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS and "HEIF" not in _formats():
        return UnreadableImage(
            "HEIC needs the `heic` extra. Run `pip install pillow-heif` in Fewsight's environment, "
            "or convert the image to JPEG.",
            code="heic_unsupported",
        )
    return UnreadableImage(f"this is not a readable image. Use one of {', '.join(_formats())}.")


def _visible(image: Image.Image) -> Image.Image:
    deep_colour = image.mode == "RGB" and any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    image.load()
    with suppress(Exception):  # viewers show a picture whose EXIF block is damaged
        ImageOps.exif_transpose(image, in_place=True)
    if deep_colour or image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    elif image.has_transparency_data:
        image = _flattened(image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale from the data's nominal range, or from its own where that would clip it or leave it flat."""
    values = np.array(image, dtype=np.float32)
    transparent = values == image.info.get("transparency", np.nan)
    finite = np.isfinite(values)
    low, high = (
        float(values.min(where=finite, initial=np.inf)),
        float(values.max(where=finite, initial=-np.inf)),
    )
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    full = next((top for top in ranges if high <= top), 0)
    if high > low and (low < 0 or not full or (high - low) * 255 < _FLAT_LEVELS * full):
        values -= low
        values *= 255 / (high - low)
    else:
        values *= 255 / (full or high)
    values[transparent.all(axis=-1) if values.ndim == 3 else transparent] = 255
    return Image.fromarray(
        np.nan_to_num(values, copy=False).clip(0, 255, out=values).round().astype(np.uint8)
    )


def _flattened(image: Image.Image) -> Image.Image:
    """Composite on white, or on black where white would hide the whole drawing."""
    ground = Image.new("RGB", image.size, "white")
    ground.paste(image, mask=image)
    if not any(ground.convert("L").histogram()[:245]):
        ground.paste("black", (0, 0, *image.size))
        ground.paste(image, mask=image)
    return ground
