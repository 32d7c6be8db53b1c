"""A forward pass as CUDA graphs, fed from pinned memory.

A replay is one call in place of hundreds of kernel launches. That is most of a small batch's time, and with a
large one each launch would compete for the interpreter's lock with the threads that decode images.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.data.images import Pixels

_PADDING = 8  # larger batches are padded to a multiple of this, smaller ones to a power of two


@dataclass(frozen=True)
class _Capture:
    graph: torch.cuda.CUDAGraph
    staging: Tensor
    pixels: Tensor
    features: Tensor


class Graphed:
    """`forward` must treat each image on its own. A result is valid until the next call; use one thread."""

    def __init__(self, forward: Callable[[Tensor], Tensor], device: torch.device) -> None:
        self._forward = forward
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._captures: dict[int, _Capture] = {}

    def __call__(self, images: Sequence[Pixels]) -> Tensor:
        count = len(images)
        rows = -(-count // _PADDING) * _PADDING if count > _PADDING else 1 << (count - 1).bit_length()
        with torch.cuda.device(self._device):
            if rows not in self._captures:
                self._captures[rows] = self._capture((rows, *images[0].shape))
            capture = self._captures[rows]
            np.stack(images, out=capture.staging[:count].numpy())
            capture.pixels[:count].copy_(capture.staging[:count], non_blocking=True)
            capture.graph.replay()
        return capture.features[:count]

    def _capture(self, shape: tuple[int, ...]) -> _Capture:
        pixels = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._forward(pixels)  # libraries set themselves up on a first call, which cannot be captured
        graph = torch.cuda.CUDAGraph()
        # Other threads may be loading a model meanwhile.
        with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
            features = self._forward(pixels)
        return _Capture(graph, torch.empty(shape, dtype=torch.uint8, pin_memory=True), pixels, features)
