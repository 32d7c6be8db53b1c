from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import torch

from workers.engine.cores import Cores


@pytest.fixture
def cores():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with closing(Cores()) as cores:
        yield cores
    torch.set_num_threads(before)


def describe(inputs):
    return np.array([[value, len(inputs), torch.get_num_threads()] for value in inputs])


def test_a_batch_is_shared_out_in_order_to_threads_that_use_one_core_each(cores):
    values, shares, threads = cores.run(describe, range(7)).T
    assert values.tolist() == list(range(7))
    assert shares.tolist() == [2, 2, 2, 2, 3, 3, 3]
    assert set(threads) == {1}


def test_a_small_batch_keeps_every_core_also_in_a_thread_started_later(cores):
    with ThreadPoolExecutor(1) as later:
        assert later.submit(cores.run, describe, [8, 9]).result().tolist() == [[8, 2, 3], [9, 2, 3]]
