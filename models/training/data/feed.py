"""Deliver batches of images to the device without making it wait."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from models.training.data.images import ImageSet
from models.vectors import Integers

RESIDENT_SHARE = 0.3
"""Images may take this share of a GPU's free memory; the rest is for the network."""
UPLOAD_IMAGES = 4096


class Feed:
    """Images kept on the device when `resident`, else read from their file one batch ahead."""

    def __init__(self, images: ImageSet, device: torch.device, *, resident: bool) -> None:
        self.images = images
        self.device = device
        self._pixels = self._upload() if resident else None

    @classmethod
    def fitting(cls, images: ImageSet, device: torch.device) -> "Feed":
        """Return a feed that is resident where the device is a GPU with room for the images."""
        room = torch.cuda.mem_get_info(device)[0] * RESIDENT_SHARE if device.type == "cuda" else 0
        return cls(images, device, resident=images.pixels.nbytes < room)

    def batches(self, all_rows: Iterable[Integers]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield uint8 pixels (n, s, s, 3) and labels (n,) for each array of row numbers."""
        if self._pixels is not None:
            for rows in all_rows:
                yield self._pixels[self._send(rows)], self._send(self.images.labels[rows])
            return
        with ThreadPoolExecutor(1) as reader:
            ahead = None
            for rows in all_rows:
                ready, ahead = ahead, reader.submit(self._read, rows)
                if ready is not None:
                    yield ready.result()
            if ahead is not None:
                yield ahead.result()

    def _read(self, rows: Integers) -> tuple[Tensor, Tensor]:
        return self._send(self.images.pixels[rows]), self._send(self.images.labels[rows])

    def _send(self, array: np.typing.NDArray[np.generic]) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            # Only a copy from pinned memory leaves the host free to queue the next step.
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _upload(self) -> Tensor:
        source = self.images.pixels
        pixels = torch.empty(source.shape, dtype=torch.uint8, device=self.device)
        for start in range(0, len(source), UPLOAD_IMAGES):
            part = slice(start, start + UPLOAD_IMAGES)
            pixels[part] = torch.tensor(source[part])
        return pixels
