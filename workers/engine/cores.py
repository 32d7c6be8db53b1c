"""Forward passes on a CPU: each core takes its own share of a batch.

Torch would split every operation among the cores, which then wait for each other a thousand times a pass, and
for longer whenever a decoder or a request uses one of them.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from workers.engine.batching import Forward

INPUTS_A_CORE = 4


class Cores:
    def __init__(self) -> None:
        self.count = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(self.count, thread_name_prefix="core")
        all_started = threading.Barrier(self.count)

        def confine(_: int) -> None:
            torch.get_num_threads()  # a thread's first use of torch would undo the next line
            torch.set_num_threads(1)
            all_started.wait()

        list(self._pool.map(confine, range(self.count)))
        torch.set_num_threads(self.count)  # the last value set is also that of threads started later
        # glibc keeps up to twice the largest block yet freed, if that is under 32 MiB (see mallopt(3)).
        # With less, each layer's buffers go back to the system, and faulting them in costs a tenth of a pass.
        np.empty(31 * 2**20, np.uint8)

    def run(self, model: Forward, inputs: Sequence[Any]) -> NDArray[np.float32]:
        """Fewer inputs than cores are left to torch, which answers those sooner."""
        if len(inputs) < self.count:
            return model(inputs)
        ends = [len(inputs) * core // self.count for core in range(self.count + 1)]
        return np.concatenate(list(self._pool.map(model, (inputs[a:b] for a, b in pairwise(ends)))))

    def close(self) -> None:
        self._pool.shutdown()
