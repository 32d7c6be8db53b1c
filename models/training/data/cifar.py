"""CIFAR-FS (Bertinetto et al. 2019) as class folders, from the CIFAR-100 archive (Krizhevsky 2009)."""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from torchvision.datasets.utils import download_url

from models.data.folders import printable
from models.errors import Unavailable
from models.evaluation.splits import PARTS, class_split

# The binary archive: the one that torchvision's CIFAR100 class takes is made of pickles.
ARCHIVE_URL = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"
ARCHIVE_MD5 = "03b5dce01913d631647c71ecec9e9cb8"
_RECORD = np.dtype([("coarse", np.uint8), ("fine", np.uint8), ("planes", np.uint8, (3, 32, 32))])


def download_cifar_fs(root: Path) -> None:
    """Create `root`, whole or not at all, as train, val and test folders. Do nothing if it has content."""
    if root.is_file() or any(root.glob("*")):
        return
    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent, prefix=".") as scratch:
            download_url(ARCHIVE_URL, scratch, "archive.tar.gz", ARCHIVE_MD5)
            _unpack(Path(scratch, "archive.tar.gz"), Path(scratch, "images"))
            Path(scratch, "images").replace(root)
    except (OSError, RuntimeError) as error:
        raise Unavailable(
            f"CIFAR-100 could not be downloaded from {ARCHIVE_URL} into {printable(root)} ({error}). "
            "Check the network and the free disk space, and try again.",
            code="download_failed",
        ) from error


def _unpack(archive: Path, root: Path) -> None:
    with tarfile.open(archive) as tar:
        content = {Path(item.name).name: file.read() for item in tar if (file := tar.extractfile(item))}
    names = content["fine_label_names.txt"].decode().split()
    records = np.frombuffer(content["train.bin"] + content["test.bin"], _RECORD)
    for part in PARTS:
        for name in class_split("cifar_fs", part, names):
            (root / part / name).mkdir(parents=True)
            for index, planes in enumerate(records["planes"][records["fine"] == names.index(name)]):
                Image.fromarray(planes.transpose(1, 2, 0)).save(root / part / name / f"{index:03}.png")
