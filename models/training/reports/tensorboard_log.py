"""A run's metrics for TensorBoard."""

import shutil
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from models.training.checkpoints import Epoch


class TensorBoardLog:
    """Mirrors a history. It starts empty, so epochs that a resumed run repeats appear once."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._writer = SummaryWriter(str(folder))
        self._written = 0

    def update(self, history: list[Epoch]) -> None:
        """Write the epochs that are new."""
        for epoch in history[self._written :]:
            for name in epoch.keys() - {"epoch"}:
                self._writer.add_scalar(name, epoch[name], int(epoch["epoch"]))
        self._written = len(history)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
