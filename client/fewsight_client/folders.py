"""Folders of images, read by the same rules as the `fewsight` command (a test compares the two)."""

import os
import unicodedata
from pathlib import Path

from fewsight_client.errors import InvalidInput

IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "apng avif bmp gif heic heif hif jfif jpe jpeg jpg mpo png tif tiff webp".split()  # noqa: SIM905
)
SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "@eaDir", "System Volume Information", "__MACOSX", "__pycache__"})


def images_in(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The images at any depth, by name. Links are followed, except back into a folder `above`."""
    if folder.resolve() in above:
        return []
    found = []
    for child in _children(folder):
        if child.is_dir():
            found += images_in(child, (*above, folder.resolve()))
        elif child.suffix.lower() in IMAGE_SUFFIXES:
            found.append(child)
    return found


def classes_in(root: Path) -> dict[str, list[Path]]:
    """A class for each folder in `root`."""
    found: dict[str, list[Path]] = {}
    for folder in filter(Path.is_dir, _children(root)):
        found.setdefault(composed(as_text(folder.name)), []).extend(images_in(folder))
    if not found:
        raise InvalidInput(
            f"{as_text(root)} has no folders in it. Give a folder with one folder for each class, or a "
            "dictionary from class names to images."
        )
    return found


def composed(name: str) -> str:
    """With accents joined to their letters, which macOS stores apart."""
    return unicodedata.normalize("NFC", name)


def as_text(path: str | Path) -> str:
    """Without the stray bytes that a file's name may hold and JSON may not."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _children(folder: Path) -> list[Path]:
    try:
        names = sorted(child.name for child in folder.iterdir())
    except OSError as error:
        raise InvalidInput(
            f"{as_text(folder)} cannot be listed: {error.strerror}. Check the path."
        ) from error
    return [folder / name for name in names if name[0] != "." and name not in SYSTEM_FOLDERS]
