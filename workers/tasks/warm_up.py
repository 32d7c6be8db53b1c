"""A small episode that loads the default models and runs every step that a real one will."""

import io
import os
import uuid
from contextlib import closing

from PIL import Image

from workers.engine.engine import Engine
from workers.schemas.episodes import EpisodeRequest
from workers.schemas.items import ClassSpec, Item
from workers.tasks.context import Context
from workers.tasks.episodes import classify
from workers.uploads import Upload


def warm_up(engine: Engine) -> None:
    # Random pixels and names, so that a shared cache cannot answer in the models' place.
    file = io.BytesIO()
    Image.frombytes("RGB", (8, 8), os.urandom(192)).save(file, "PNG")
    with closing(Upload()) as upload:
        item = Item(sha256=upload.add(file.getvalue()))
        classes = [ClassSpec(name=uuid.uuid4().hex, examples=[item]) for _ in range(2)]
        classify(
            Context(engine=engine, read_image=upload.read), EpisodeRequest(classes=classes, queries=[item])
        )
