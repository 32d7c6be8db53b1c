"""`fewsight sample`."""

from pathlib import Path
from typing import Annotated

import typer


def sample(folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write them.")]) -> None:
    """Write a few photos to try Fewsight on: support/CLASS/ and queries/."""
    from models.errors import Conflict
    from service.samples import CREDIT, SAMPLES

    files = {
        folder / (f"support/{photo.label}" if photo.label else "queries") / photo.filename: photo.jpeg()
        for photo in SAMPLES
    }
    for path, data in files.items():
        if path.exists() and path.read_bytes() != data:
            raise Conflict(f"{path} is a different photo, and would be lost. Choose another folder.")
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    print(f"Wrote {len(files)} photos to {folder}. {CREDIT}")
