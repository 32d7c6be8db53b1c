"""GloVe vectors of class names (Pennington, Socher and Manning 2014), through gensim.

The text file is converted once into an array that later processes memory-map. gensim's own
saved form is a pickle, so we keep a .npy file and a JSON word list instead.
"""

import gzip
import hashlib
import io
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock
from gensim.models import KeyedVectors
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from models.errors import InvalidInput, Unavailable
from models.files import atomic_write
from models.semantics.names import words
from models.vectors import Floats

FORMAT_VERSION = 1
HUB_REPOSITORY = "stanfordnlp/glove"
HUB_FILE = "glove.6B.zip"
PREFERRED_MEMBER = "300d.txt"


@dataclass(frozen=True)
class Glove:
    """A table of word vectors. `identity` depends on its content, not on how it was packed."""

    table: KeyedVectors
    identity: str

    @classmethod
    def open(cls, source: Path | None, cache: Path) -> Self:
        """Map a text, gzip or zip file of vectors, or Stanford's 6B 300-d ones if None."""
        stem = cache / f"v{FORMAT_VERSION}-{_source_key(source)}"
        index_path, vectors_path = stem.with_suffix(".json"), stem.with_suffix(".npy")
        if not (index_path.exists() and vectors_path.exists()):
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(stem.with_suffix(".lock")):
                if not (index_path.exists() and vectors_path.exists()):
                    _store(_parse(source or _download(), cache), index_path, vectors_path)
        index = json.loads(index_path.read_text(encoding="utf-8"))
        vectors = np.load(vectors_path, mmap_mode="r")
        table = KeyedVectors(vectors.shape[1])
        table.vectors, table.index_to_key = vectors, index["words"]
        table.key_to_index = {word: row for row, word in enumerate(index["words"])}
        return cls(table, index["identity"])

    def vector(self, name: str) -> Floats | None:
        """The mean vector of a name's known words, or None if it has none."""
        tokens = re.findall(r"\w+", " ".join(words(name)).replace("'s", ""))
        known = [token for token in tokens if token in self.table]
        if not known:
            return None
        return np.asarray(self.table.get_mean_vector(known, pre_normalize=False), np.float32)


def _source_key(source: Path | None) -> str:
    if source is None:
        return "stanford-6b-300d"
    if not source.is_file():
        raise InvalidInput(
            f"The GloVe file '{source}' does not exist. Point FEWSIGHT_GLOVE at a text, gzip or "
            "zip file of word vectors, or unset it to download Stanford's."
        )
    status = source.stat()
    stamp = (str(source.resolve()), status.st_size, status.st_mtime_ns)
    return hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]


def _download() -> Path:
    try:
        return Path(hf_hub_download(HUB_REPOSITORY, HUB_FILE))
    except (OSError, HfHubHTTPError) as error:
        raise Unavailable(
            f"Could not download {HUB_FILE} from the Hugging Face repository {HUB_REPOSITORY} "
            f"({type(error).__name__}). Fetch it from https://nlp.stanford.edu/projects/glove/ "
            "and point FEWSIGHT_GLOVE at it, or use SigLIP 2 names."
        ) from error


def _parse(source: Path, scratch: Path) -> KeyedVectors:
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            plain = Path(folder) / "vectors.txt"
            with _open_text(source) as lines, plain.open("w", encoding="utf-8") as out:
                out.writelines(_vector_lines(lines))
            table = KeyedVectors.load_word2vec_format(str(plain), no_header=True)
        if not np.isfinite(table.vectors).all():
            raise ValueError("it holds a number that is not finite")
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InvalidInput(
            f"Cannot read '{source.name}' as word vectors: {error}. Give a complete UTF-8 file "
            "(text, .gz or .zip) in which each line is a word and its numbers."
        ) from error
    return table


@contextmanager
def _open_text(source: Path) -> Iterator[Iterable[str]]:
    suffix = source.suffix.lower()
    if suffix != ".zip":
        with (gzip.open if suffix == ".gz" else open)(source, "rt", encoding="utf-8-sig") as text:
            yield text
        return
    with zipfile.ZipFile(source) as archive:
        members = [
            name
            for name in archive.namelist()
            if name.endswith((".txt", ".vec")) and not name.startswith("__MACOSX/")
        ]
        members = [name for name in members if name.endswith(PREFERRED_MEMBER)] or members
        if len(members) != 1:
            raise ValueError(f"the archive has {len(members)} text files, so unpack the right one")
        with io.TextIOWrapper(archive.open(members[0]), encoding="utf-8-sig") as text:
            yield text


def _vector_lines(lines: Iterable[str]) -> Iterator[str]:
    """Check and tidy the lines for gensim, which would silently repeat a lone number across a vector."""
    width = 0
    for number, line in enumerate(lines, start=1):
        fields = [field for field in line.rstrip().replace("\t", " ").split(" ") if field]
        is_header = not width and len(fields) == 2 and "".join(fields).isdigit()
        if not fields or is_header:
            continue
        width = width or max(len(fields), 3)
        # The larger releases have tokens such as ". . .", which no word of a name can match.
        if len(fields) > width and not fields[-width].lstrip("-")[:1].isdigit():
            continue
        if len(fields) != width:
            raise ValueError(f"line {number} has {len(fields) - 1} numbers, not {width - 1}")
        yield " ".join(fields) + "\n"
    if not width:
        raise ValueError("it is empty")


def _store(table: KeyedVectors, index_path: Path, vectors_path: Path) -> None:
    digest = hashlib.sha256("\n".join(table.index_to_key).encode())
    digest.update(table.vectors.data)
    identity = f"glove-{table.vector_size}d-{digest.hexdigest()[:12]}"
    with atomic_write(vectors_path) as partial:
        np.save(partial, table.vectors)
    with atomic_write(index_path) as partial:
        partial.write_text(json.dumps({"identity": identity, "words": table.index_to_key}), encoding="utf-8")
