"""One example or query, and the forms that it takes in a request."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewsight_client.errors import ImageTooLarge, ItemError, UnreadableImage
from fewsight_client.pixels import array_file, pil_file

if TYPE_CHECKING:
    import PIL.Image

Json = dict[str, Any]

MAX_IMAGE_BYTES = 512 * 2**20


@dataclass(eq=False)
class Item:
    """An image in `source`, or else `features`.

    Attributes:
        argument: The caller's argument that it came from, for errors.
        position: Its place there.
        digest: Set when the image has been read.
        error: Set when the image has been found unreadable, here or by the server.
    """

    argument: str
    position: int
    id: str | None
    source: "Path | bytes | NDArray[Any] | PIL.Image.Image"
    features: NDArray[Any] | None = None
    digest: str | None = None
    error: ItemError | None = None

    @property
    def where(self) -> str:
        return f"{self.argument}[{self.position}]"

    def read(self) -> bytes:
        """The image as a file. It is empty for features, and for an image with an `error`."""
        if self.features is not None or self.error:
            return b""
        try:
            data = self._file()
        except (OSError, ValueError) as cause:
            reason = getattr(cause, "strerror", None) or cause
            self.reject(UnreadableImage.code, f"it cannot be read ({reason}). Check the file.")
            return b""
        self.digest = hashlib.sha256(data).hexdigest()
        return data

    def describe(self, reason: str) -> str:
        """An error's detail, with the caller's numbering in place of one request's."""
        return f"{self.where}{f' {self.id!r}' if self.id else ''}: {reason}"

    def reject(self, code: str, reason: str) -> None:
        self.error = self.error or ItemError(code, self.describe(reason), reason)

    def wire(self, data: bytes | None = None) -> Json:
        """The item in a request: with `data` in full, else by digest."""
        if self.features is not None:
            return {"id": self.id, "features": self.features}
        if self.error:  # it keeps its place, and the caller puts `error` back in the answer
            return {"id": self.id, "image": ""}
        if data is None:
            return {"id": self.id, "sha256": self.digest}
        return {"id": self.id, "image": base64.b64encode(data).decode()}

    def _file(self) -> bytes:
        if isinstance(self.source, Path):
            if self.source.stat().st_size <= MAX_IMAGE_BYTES:
                return self.source.read_bytes()
            self.reject(ImageTooLarge.code, f"the file is over {MAX_IMAGE_BYTES >> 20} MiB. Save it smaller.")
            return b""
        if isinstance(self.source, np.ndarray):
            return array_file(self.source)
        return self.source if isinstance(self.source, bytes) else pil_file(self.source)


Batch = dict[Item, bytes]


def batches(items: Iterable[Item], size: int, max_bytes: float) -> Iterator[Batch]:
    """Read a batch at a time. An image over `max_bytes` makes a batch of its own."""
    batch: Batch = {}
    held = 0
    for item in items:
        data = item.read()
        if batch and (len(batch) == size or held + len(data) > max_bytes):
            yield batch
            batch, held = {}, 0
        batch[item] = data
        held += len(data)
    if batch:
        yield batch


def in_full(batch: Batch) -> dict[Item, Json]:
    """The items with their images. A copy refers by digest to the first."""
    first: dict[str | None, Item] = {}
    return {
        item: item.wire(data if first.setdefault(item.digest, item) is item else None)
        for item, data in batch.items()
    }


def raise_unreadable(items: Iterable[Item]) -> None:
    for item in items:
        if item.error:
            raise item.error.exception()
