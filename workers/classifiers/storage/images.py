"""The reduced copy that is kept of an example's image.

It is the backbone's decoded input, saved without loss and without metadata. Embedding it again with any
backbone of that input size therefore gives the features that the original would.
"""

import io

from PIL import Image

from models.data.images import count_pixels, decode
from models.errors import UnreadableImage

MEDIA_TYPE = "image/webp"
MAX_KEPT_IMAGE_BYTES = 8 * 2**20

_SMALLEST_SIZE = 224  # that of the default backbone, so that a classifier can always move to it
_LARGEST_SIZE = 1024


def kept_size(backbone_size: int) -> int:
    return min(max(backbone_size, _SMALLEST_SIZE), _LARGEST_SIZE)


def reduce(data: bytes, backbone_size: int) -> bytes:
    file = io.BytesIO()
    picture = Image.fromarray(decode(data, kept_size(backbone_size), enlarge=False))
    picture.save(file, "WEBP", lossless=True, method=0, quality=0)  # a quarter of the time, a tenth larger
    return file.getvalue()


def check_kept_image(data: bytes) -> None:
    """For a copy that was made elsewhere: it will be served as WebP, and may be embedded again."""
    if data[:4] + data[8:12] != b"RIFFWEBP" or count_pixels(data) > _LARGEST_SIZE**2:
        raise UnreadableImage(f"it is not a WebP image of at most {_LARGEST_SIZE} pixels a side.")
    decode(data, 1)
