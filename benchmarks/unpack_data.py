"""Unpack the data behind docs/accuracy.md into class folders.

python benchmarks/unpack_data.py SOURCE TARGET

SOURCE holds cifar_fs/{train,val,test}/CLASS.jpg, each a sheet of 32 x 32 tiles read row by row,
and omniglot/images_background_small1.zip.
"""

import argparse
import zipfile
from pathlib import Path, PurePosixPath

from PIL import Image

TILE = 32
IMAGES_PER_CLASS = {"train": 50, "val": 60, "test": 60}


def unpack_sheet(sheet_path: Path, folder: Path, count: int) -> None:
    """Write a sheet's first `count` tiles as PNG files."""
    folder.mkdir(parents=True, exist_ok=True)
    with Image.open(sheet_path) as sheet:
        for index in range(count):
            top, left = (TILE * place for place in divmod(index, sheet.width // TILE))
            sheet.crop((left, top, left + TILE, top + TILE)).save(folder / f"{index:03}.png")


def unpack_alphabets(archive_path: Path, target: Path) -> None:
    """Write each alphabet as a folder of character folders."""
    with zipfile.ZipFile(archive_path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".png"):
                alphabet, character, name = PurePosixPath(member.filename).parts[-3:]
                member.filename = f"{alphabet.lower()}/{character}/{name}"
                archive.extract(member, target)


def main() -> None:
    """Unpack both data sets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--images", type=int, choices=range(1, 601), metavar="N", help="of each CIFAR class")
    options = parser.parse_args()
    for part, count in IMAGES_PER_CLASS.items():
        for sheet in sorted((options.source / "cifar_fs" / part).glob("*.jpg")):
            folder = options.target / f"cifar_{part}" / sheet.stem
            unpack_sheet(sheet, folder, options.images or count)
    unpack_alphabets(options.source / "omniglot/images_background_small1.zip", options.target)


if __name__ == "__main__":
    main()
