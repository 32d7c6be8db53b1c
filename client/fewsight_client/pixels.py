"""Pictures in memory as lossless image files. Pillow is needed only by those who pass its images."""

import io
import struct
import sys
import zlib
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fewsight_client.errors import InvalidInput

if TYPE_CHECKING:
    from PIL.Image import Image

CHANNELS = (1, 3, 4)

_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def is_pil_image(value: object) -> "TypeGuard[Image]":
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def pil_file(image: "Image") -> bytes:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)  # the server would turn the file upright, but its tag stays behind
    file = io.BytesIO()
    if image.mode.startswith(("I", "F", "LAB")):  # the server scales these, where a conversion would clip
        image.save(file, "TIFF")
    else:
        if image.mode not in _PNG_MODES:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.save(file, "PNG", compress_level=1, icc_profile=None)
    return file.getvalue()


def check_pixels(array: NDArray[Any], where: str) -> None:
    """Refuse what would need a guess about the layout or the scale."""
    if not (array.size and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNELS))):
        raise InvalidInput(
            f"{where}: an array of shape {array.shape} is not an image. Use (height, width) or (height, "
            "width, channels) with 1, 3 or 4 channels; `np.moveaxis(array, -3, -1)` moves channels last."
        )
    if array.dtype.kind == "b" or (array.dtype.kind == "u" and array.itemsize <= 2):
        return
    top = 1 if array.dtype.kind == "f" else 255
    if array.dtype.kind not in "fiu" or not 0 <= array.min() <= array.max() <= top:
        raise InvalidInput(
            f"{where}: this array of {array.dtype} does not lie between 0 and {top}. Give uint8, uint16, "
            "or floats from 0 to 1, with no normalisation; for values up to 255, use `astype('uint8')`."
        )


def array_file(array: NDArray[Any]) -> bytes:
    """A checked array as a PNG."""
    if array.dtype.kind in "fb":
        array = np.rint(array.astype(np.float32) * 255)
    deep = array.dtype.kind == "u" and array.itemsize == 2
    samples = np.ascontiguousarray(np.atleast_3d(array), ">u2" if deep else "u1")
    height, width, channels = samples.shape
    rows = np.zeros((height, 1 + samples[0].nbytes), np.uint8)  # each starts with its filter: none
    rows[:, 1:] = samples.reshape(height, -1).view(np.uint8)
    header = struct.pack(">IIBB3x", width, height, 8 * samples.itemsize, _PNG_COLOUR_TYPES[channels])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.data, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
