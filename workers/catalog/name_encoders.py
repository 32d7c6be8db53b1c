"""Class names to vectors, by SigLIP 2's text tower or by GloVe, through the engine's cache."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from models.errors import Unavailable
from models.semantics.names import phrase
from models.vectors import Floats
from workers.engine.engine import Engine, OnProgress
from workers.schemas.items import ClassSpec
from workers.settings import Settings

if TYPE_CHECKING:
    from models.semantics.glove import Glove

# What a base set records as its name encoder. GloVe's is `Glove.identity`, which starts with GLOVE.
SIGLIP2 = "siglip2"
GLOVE = "glove"
OWN_VECTORS = "vectors"


def encode_names(
    engine: Engine, owner: str, encoder: str, classes: Sequence[ClassSpec], progress: OnProgress | None = None
) -> list[Floats | None]:
    """A vector for each class, or None where the encoder has none. `semantic` is not looked at."""
    if encoder == SIGLIP2:
        phrases = [phrase(spec.name, spec.description) for spec in classes]
        return list(engine.text_vectors(phrases, owner=owner, progress=progress))
    if encoder.startswith(GLOVE):
        return _glove_vectors(engine, owner, encoder, classes)
    return [None] * len(classes)


def configured_glove(settings: Settings) -> "Glove":
    """The vectors that FEWSIGHT_GLOVE names, or Stanford's. They stay mapped until the file changes."""
    source = settings.glove
    modified = source.stat().st_mtime_ns if source and source.exists() else 0
    return _open_glove(source, settings.home / "glove", modified)


@functools.lru_cache(maxsize=1)
def _open_glove(source: Path | None, cache: Path, modified: int) -> "Glove":
    from models.semantics.glove import Glove  # gensim is slow to import, and the default path needs none

    return Glove.open(source, cache)


def _glove_vectors(
    engine: Engine, owner: str, identity: str, classes: Sequence[ClassSpec]
) -> list[Floats | None]:
    texts = [(spec.name, spec.description or "") for spec in classes]
    keys = [
        f"words:v1:{owner}:{identity}:{hashlib.sha256(repr(text).encode()).hexdigest()}" for text in texts
    ]
    found = engine.cache.get_many(keys)
    if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
        glove = configured_glove(engine.settings)
        if glove.identity != identity:
            raise Unavailable(
                f"The base set was built with the word vectors {identity}, but this server has "
                f"{glove.identity}. Point FEWSIGHT_GLOVE at the same file, or build the base set again.",
                code="name_encoder_mismatch",
            )
        fresh = {key: _mean_word(glove, *text) for key, text in missing.items()}
        engine.cache.set_many(fresh)
        found |= fresh
    return [np.frombuffer(found[key], np.float32) if found[key] else None for key in keys]


def _mean_word(glove: "Glove", name: str, description: str) -> bytes:
    """Empty if no word is known. The description is used only if no word of the name is known."""
    vectors = (glove.vector(text) for text in (name, description))
    return next((vector.tobytes() for vector in vectors if vector is not None), b"")
