"""With this folder on PYTHONPATH, decoding a 13 by 13 image kills the process, as a bug in a codec would."""

import os
import signal

from PIL import ImageFile

_load = ImageFile.ImageFile.load


def _load_or_die(image):
    if image.size == (13, 13):
        os.kill(os.getpid(), signal.SIGKILL)
    return _load(image)


ImageFile.ImageFile.load = _load_or_die
