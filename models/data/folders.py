"""Reading folders of images, with one folder for each class."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from models.data.images import check_file_size
from models.errors import InvalidInput, UnreadableImage

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .tif .tiff .avif .heic .heif .hif".split()  # noqa: SIM905
)
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
)


def image_files(folder: Path) -> list[Path]:
    """Every image at any depth, sorted. Hidden files and what operating systems leave behind are skipped."""
    return list(_walk(folder, frozenset()))


def class_folders(root: Path) -> dict[str, list[Path]]:
    """The images of each class, by name. An empty folder is a class with no examples."""
    classes: dict[str, list[Path]] = {}
    for entry in _entries(root):
        if entry.is_dir():
            # macOS stores accents decomposed
            name = unicodedata.normalize("NFC", printable(entry.name))
            classes.setdefault(name, []).extend(image_files(Path(entry.path)))
    if not classes:
        raise InvalidInput(
            f"{printable(root)} holds no class folders. Put each class's images in a folder named after it."
        )
    return classes


def loose_images(root: Path) -> list[Path]:
    """The images that lie beside the class folders, and so belong to no class."""
    paths = (Path(entry.path) for entry in _entries(root) if not entry.is_dir())
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]


def read_image(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"the file cannot be read ({error.strerror}). Check its path.") from error


def printable(path: str | bytes | Path) -> str:
    """A path as valid text, whatever bytes the file system holds. Different names stay different."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        raise InvalidInput(f"{printable(folder)} cannot be read as a folder: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    for entry in _entries(folder):
        path = Path(entry.path)
        if entry.is_dir():
            yield from _walk(path, ancestors | {real})
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            yield path
