import threading
from concurrent.futures import Future

import numpy as np
import pytest
import torch

from models.errors import Unavailable
from workers.engine.batching import Batcher, Lane


def run_lanes(model, *lanes, cancel=()):
    """Queue the lanes while the batcher is busy, then let it go. Returns a future for each input."""
    batcher, busy, go = Batcher(4), threading.Event(), threading.Event()
    batcher.submit(Lane(lambda values: (busy.set(), go.wait(), values)[2]), 0, Future())
    busy.wait()
    results = {}
    for values in lanes:
        lane = Lane(model)
        for value in values:
            results[value] = Future()
            batcher.submit(lane, value, results[value])
    for value in cancel:
        results[value].cancel()
    go.set()
    batcher.close()
    return results


class Doubler:
    def __init__(self, room=4, error=None):
        self.batches, self.room, self.error = [], room, error

    def __call__(self, values):
        if len(values) > self.room:
            raise self.error
        self.batches.append(list(values))
        return 2 * np.array(values)


def test_small_requests_share_a_pass_and_do_not_wait_behind_a_huge_one():
    model = Doubler()
    results = run_lanes(model, range(100, 200), [1], [2])
    assert sorted(model.batches[0]) == [1, 2, 100, 101]
    assert all(result.result() == 2 * value for value, result in results.items())


def test_a_withdrawn_input_is_not_computed():
    model = Doubler()
    run_lanes(model, [1, 2, 3], cancel=[2])
    assert model.batches == [[1, 3]]


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory")])
def test_out_of_memory_splits_the_batch(error):
    results = run_lanes(Doubler(room=1, error=error), [1, 2, 3, 4])
    assert [result.result() for result in results.values()] == [2, 4, 6, 8]


def test_an_input_that_does_not_fit_alone_gets_a_retryable_error():
    error = run_lanes(Doubler(room=0, error=MemoryError()), [1])[1].exception()
    assert (type(error), error.code) == (Unavailable, "out_of_memory")


def test_a_models_fault_reaches_every_request_of_the_batch():
    fault = ValueError("broken")
    assert {result.exception() for result in run_lanes(Doubler(0, fault), [1], [2]).values()} == {fault}
