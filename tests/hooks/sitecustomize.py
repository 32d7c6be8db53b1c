"""With this folder on PYTHONPATH, images of two sizes let a test control a server's work."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from PIL import ImageFile

FATAL_SIZE = 131  # decoding kills the process, as a bug in a codec would
HELD_SIZE = 137  # decoding waits at the gate; see `Gate` in tests/jobs.py

_load = ImageFile.ImageFile.load


def _wait_at_gate():
    gate = Path(os.environ["FEWSIGHT_HOME"], "gate")
    while gate.exists():
        with suppress(FileNotFoundError):
            return (gate / "permit").unlink()
        time.sleep(0.01)


def _controlled_load(image):
    if image.size == (FATAL_SIZE, FATAL_SIZE):
        os.kill(os.getpid(), signal.SIGKILL)
    if image.size == (HELD_SIZE, 1) and image.tile:  # which is empty once it is decoded
        _wait_at_gate()
    return _load(image)


ImageFile.ImageFile.load = _controlled_load
