"""Finding a model's files: in a local folder, in the Hugging Face cache, or by download."""

import functools
import hashlib
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from models.backbones.records import Tower
from models.errors import Unavailable

WEIGHTS_FILE = "model.safetensors"

_downloads: dict[str, str] = {}  # how far each has come, by repository


def download_status() -> str | None:
    """A sentence about what this process is downloading now, if anything."""
    return " ".join(f"Downloading {name}: {done}." for name, done in list(_downloads.items())) or None


def fetch(repository: str, filename: str, *, revision: str, local_models: Path | None) -> Path:
    """The path of one file of a hub repository. `local_models` holds folders named after repositories."""
    folder = repository.rpartition("/")[2]
    if local_models is not None and not local_models.is_dir():
        raise Unavailable(
            "FEWSIGHT_LOCAL_MODELS is not a folder. Correct or unset it.", code="model_unavailable"
        )
    if local_models is not None and (local := local_models / folder / filename).is_file():
        return local
    if isinstance(cached := try_to_load_from_cache(repository, filename, revision=revision), str):
        return Path(cached)
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hf_hub_download(repository, filename, revision=revision, tqdm_class=_bar_for(repository)))
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise Unavailable(
            f"{filename} of {repository} could not be downloaded ({type(error).__name__}). Check the name, "
            f"the network and the free disk space, and try again. Or run `hf download {repository} "
            f"--revision {revision} --local-dir DIR/{folder}` elsewhere, copy DIR here and set "
            "FEWSIGHT_LOCAL_MODELS to it.",
            code="model_unavailable",
        ) from error
    finally:
        _downloads.pop(repository, None)


def _bar_for(repository: str) -> type[tqdm]:
    """The hub's progress bar, which also counts for `download_status` when there is no terminal."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)  # type: ignore[no-untyped-call]
            self._done: float = kwargs.get("initial", 0)

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            self._done += n or 0
            _downloads[repository] = f"{self._done / 1e6:,.0f} of {(self.total or 0) / 1e6:,.0f} MB"

    return Bar


def tower_weights(tower: Tower, local_models: Path | None) -> Path:
    """A tower's weights. A local copy is checked, as other weights would corrupt stored features."""
    path = fetch(tower.source, WEIGHTS_FILE, revision=tower.revision, local_models=local_models)
    if local_models is not None and path.is_relative_to(local_models) and file_sha256(path) != tower.sha256:
        raise Unavailable(
            f"{WEIGHTS_FILE} in FEWSIGHT_LOCAL_MODELS is damaged or is not revision {tower.revision} of "
            f"{tower.source}. Copy it again.",
            code="model_unavailable",
        )
    return path


def file_sha256(path: Path) -> str:
    status = path.stat()
    return _sha256(path, status.st_size, status.st_mtime_ns)


@functools.lru_cache
def _sha256(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
