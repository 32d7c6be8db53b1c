"""The images that come with a job. Its request holds only their SHA-256 digests."""

import hashlib
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import pybase64

from models.data.folders import printable, read_image
from models.data.images import count_pixels
from models.errors import FewsightError, InvalidInput, UnreadableImage
from workers.limits import MAX_ITEMS, MAX_TOTAL_PIXELS, check_limit

IN_MEMORY_BYTES = 2 * 2**20

_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


class Upload:
    """One request's images, kept in a temporary file.

    An image whose header is already bad is not kept. Its error is, in `rejected`, because only the task knows
    whether that fails the request (an example) or one answer (a query).
    """

    def __init__(self) -> None:
        self.rejected: dict[str, FewsightError] = {}
        self.size_bytes = 0
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self._items = 0
        self._pixels = 0

    def __iter__(self) -> Iterator[str]:
        """The digests of the images that are kept."""
        return iter(self._places)

    def count_item(self) -> None:
        """For each example, query or image of the request. Commands read local files, and have no limit."""
        self._items += 1
        check_limit(self._items, MAX_ITEMS, "examples, queries and images")

    def add(self, data: bytes) -> str:
        digest = digest_of(data)
        if digest in self._places:
            return digest
        try:
            self._pixels += count_pixels(data)
        except FewsightError as error:
            self.rejected[digest] = _without_traceback(error)
            return digest
        check_limit(self._pixels, MAX_TOTAL_PIXELS, "pixels")
        self._places[digest] = (self.size_bytes, len(data))
        self.size_bytes += self._file.write(data)
        return digest

    def add_base64(self, text: str) -> str:
        try:
            return self.add(_from_base64(text))
        except ValueError:
            digest = self.add(b"not base64")
            self.rejected[digest] = UnreadableImage(
                "`image` is not valid base64. Send the file's bytes as base64 or a data URL; paths and links "
                "are not read.",
                code="invalid_base64",
            )
            return digest

    def read(self, digest: str) -> bytes:
        if digest in self.rejected:
            raise _without_traceback(self.rejected[digest])
        if digest not in self._places:
            raise unknown_digest()
        offset, size = self._places[digest]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def close(self) -> None:
        with self._lock:
            self._file.close()


class FileImages:
    """Images that stay where they are on disk."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}

    def add(self, path: Path) -> str:
        try:
            digest = digest_of(read_image(path))
        except FewsightError:  # `read` raises it again, when the caller is ready for it
            digest = digest_of(f"unreadable {printable(path)}".encode())
        self._paths[digest] = path
        return digest

    def read(self, digest: str) -> bytes:
        data = read_image(self._paths[digest])
        if digest_of(data) != digest:
            raise UnreadableImage("the file changed while it was being read. Try again.")
        return data


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def unknown_digest() -> InvalidInput:
    return InvalidInput(
        "no image with this `sha256` is held for this API key and backbone. Send it as `image`.",
        code="unknown_sha256",
    )


def _without_traceback(error: FewsightError) -> FewsightError:
    """A copy, because a traceback would keep the image's bytes alive."""
    return type(error)(error.detail, code=error.code)


def _from_base64(text: str) -> bytes:
    """Either alphabet, with or without padding, line breaks or a data URL's prefix; nothing else."""
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        cleaned = text.encode("ascii").translate(_STANDARD_ALPHABET, b" \t\r\n").rstrip(b"=")
        return pybase64.b64decode(cleaned + b"=" * (-len(cleaned) % 4), validate=True)
