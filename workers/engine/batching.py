"""One thread that runs every forward pass, so that concurrent requests share batches and take turns."""

import operator
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from models.errors import Unavailable

Vector = NDArray[np.float32]
Forward = Callable[[Sequence[Any]], NDArray[np.float32]]  # a row for each input


@dataclass(eq=False)
class Lane:
    """One request's inputs that are waiting for one model."""

    model: Forward
    waiting: deque[tuple[Any, Future[Vector]]] = field(default_factory=deque)


class Batcher:
    """Fills each batch from the lanes in turn: a huge request delays a small one by about one batch."""

    def __init__(
        self,
        batch_size: int,
        forward: Callable[[Forward, Sequence[Any]], NDArray[np.float32]] = operator.call,
    ) -> None:
        self.batch_size = batch_size
        self._forward = forward
        self.on_batch: Callable[[int], None] = lambda size: None  # told the size of each forward pass
        self._lanes: OrderedDict[Lane, None] = OrderedDict()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="forward", daemon=True)
        self._thread.start()

    def submit(self, lane: Lane, value: Any, result: Future[Vector]) -> None:
        """Queue one input. Cancelling `result` withdraws it."""
        with self._changed:
            lane.waiting.append((value, result))
            self._lanes[lane] = None
            self._changed.notify()

    def close(self) -> None:
        """Finish what is queued. Python aborts if it exits while a thread is inside torch."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lanes or self._closed)
                if not self._lanes:
                    return
                model = next(iter(self._lanes)).model
                batch = self._take(model)
            if batch:
                self._run(model, batch)

    def _take(self, model: Forward) -> list[tuple[Any, Future[Vector]]]:
        batch: list[tuple[Any, Future[Vector]]] = []
        turns = deque(lane for lane in self._lanes if lane.model is model)
        while turns and len(batch) < self.batch_size:
            lane = turns.popleft()
            value, result = lane.waiting.popleft()
            if result.set_running_or_notify_cancel():
                batch.append((value, result))
            if lane.waiting:
                turns.append(lane)
                self._lanes.move_to_end(lane)
            else:
                del self._lanes[lane]
        return batch

    def _run(self, model: Forward, batch: list[tuple[Any, Future[Vector]]]) -> None:
        self.on_batch(len(batch))
        try:
            rows = self._forward(model, [value for value, _ in batch])
        except Exception as error:  # handed to the requests that wait for this batch
            # Without its traceback, which holds the failed pass's tensors.
            failure = error.with_traceback(None) if _out_of_memory(error) else error
        else:
            for (_, result), row in zip(batch, rows, strict=True):
                result.set_result(row)
            return
        if _out_of_memory(failure):
            if len(batch) > 1:
                self._run(model, batch[: len(batch) // 2])
                self._run(model, batch[len(batch) // 2 :])
                return
            failure = Unavailable("The worker is out of memory. Try again later.", code="out_of_memory")
        for _, result in batch:
            result.set_exception(failure)


def _out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)
