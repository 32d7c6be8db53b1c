"""Where trained backbones live under FEWSIGHT_HOME, and how a run's folder becomes one. No torch.

A run works in `training/OWNER/NAME.RUN`, where RUN identifies its recipe and data. So the same job finds its
checkpoint, whoever starts it again. At the end that folder moves, in one step, to `backbones/OWNER/NAME`.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from models.backbones.records import BUILT_IN, Backbone
from models.backbones.trained import RECORD_FILE, TrainedBackbone
from models.errors import Conflict, NotFound, Unavailable
from models.training.reports.summary import REPORT_FILES
from workers.settings import Settings

SCRATCH = "scratch"  # within a run's folder: what only an unfinished run needs

logger = logging.getLogger(__name__)


def find_trained(settings: Settings, name: str, owner: str) -> TrainedBackbone | None:
    """The owner's backbone of that name, else the shared one."""
    folder = _folders(settings, owner).get(name)
    return None if folder is None else TrainedBackbone.read(folder)


def trained_backbones(settings: Settings, owner: str) -> dict[str, Backbone]:
    """Every backbone that the owner can use. A damaged one is left out, so that it hides no other."""
    backbones = {}
    for name, folder in _folders(settings, owner).items():
        try:
            backbones[name] = TrainedBackbone.read(folder).backbone
        except Unavailable as error:
            logger.warning(error.detail)
    return backbones


def report_file(settings: Settings, name: str, owner: str, file: str) -> Path:
    """A trained backbone's model card or one of its figures."""
    folder = _folders(settings, owner).get(name)
    if folder is None or file not in REPORT_FILES or not (folder / file).is_file():
        raise NotFound(f"Backbone {name!r} has no file {file!r}. Its job's result lists the files it has.")
    return folder / file


def finished_run(settings: Settings, name: str, owner: str, run: str) -> TrainedBackbone | None:
    """The backbone that this very run has already made, if any. Refuses a name that is taken.

    A name is never reused, because saved classifiers and base sets hold features of its weights.
    """
    existing = find_trained(settings, name, owner)
    if name in BUILT_IN or name in settings.timm_models or (existing and existing.record.run != run):
        raise Conflict(f"There is already a backbone named {name!r}. Choose another name.", code="name_taken")
    return existing


@contextmanager
def run_folder(settings: Settings, name: str, owner: str, run: str) -> Iterator[Path]:
    """Lock the name, and yield the run's folder with whatever an earlier attempt left in it."""
    parent = settings.folder("training", owner)
    parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(parent / f".{name}.lock").acquire(blocking=False)
    except Timeout:
        raise Conflict(
            f"A backbone named {name!r} is being trained. Wait for it, or choose another name.",
            code="name_taken",
        ) from None
    folder = parent / f"{name}.{run}"
    with held:
        (folder / SCRATCH).mkdir(parents=True, exist_ok=True)
        for partial in [*folder.glob(".*"), *folder.glob(f"{SCRATCH}/.*")]:  # writes cut short by a kill
            partial.unlink()
        try:
            yield folder
        finally:
            if not any((folder / SCRATCH).glob("*")):
                shutil.rmtree(folder, ignore_errors=True)


def register(settings: Settings, folder: Path, owner: str) -> TrainedBackbone:
    """Make a finished run's folder a backbone that the next request can name."""
    target = settings.folder("backbones", owner) / TrainedBackbone.read(folder).record.name
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(target)
    # With the name taken, its abandoned runs can never be resumed.
    for spent in [target / SCRATCH, *folder.parent.glob(f"{target.name}.*")]:
        shutil.rmtree(spent)
    return TrainedBackbone.read(target)


def _folders(settings: Settings, owner: str) -> dict[str, Path]:
    return {
        record.parent.name: record.parent
        for parent in reversed(settings.visible_folders("backbones", owner))
        for record in sorted(parent.glob(f"*/{RECORD_FILE}"))
    }
