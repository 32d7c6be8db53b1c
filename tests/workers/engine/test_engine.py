from contextlib import closing

import numpy as np
import pytest

from models.backbones.records import BUILT_IN
from models.errors import Cancelled
from tests.photos import noise
from workers.engine.engine import Engine
from workers.settings import Settings
from workers.uploads import digest_of

BACKBONE = BUILT_IN["dinov2-small"]


class Files(dict):
    """Images by digest, with a record of the reads."""

    def __init__(self, *contents):
        super().__init__((digest_of(content), content) for content in contents)
        self.reads = []

    def read(self, digest):
        self.reads.append(digest)
        return self[digest]


@pytest.fixture(scope="module")
def engine():
    with closing(Engine(Settings())) as engine:
        yield engine


def test_each_image_is_computed_once_for_each_owner(engine):
    files = Files(noise(1), noise(2))
    first = engine.embed(BACKBONE, [*files, *files], files.read, owner="a").features
    again = engine.embed(BACKBONE, list(files), files.read, owner="a").features
    assert len(files.reads) == 2
    assert np.array_equal(first, np.vstack([again, again]))
    engine.embed(BACKBONE, list(files), files.read, owner="b")
    assert len(files.reads) == 4


def test_features_do_not_depend_on_the_rest_of_the_batch(engine):
    files = Files(*map(noise, range(10, 19)))
    together = engine.embed(BACKBONE, list(files), files.read, owner="a").features
    alone = engine.embed(BACKBONE, list(files)[4:5], files.read, owner="b").features
    assert together[4] @ alone[0] > 0.9995


def test_an_unreadable_required_image_stops_the_work(engine):
    files = Files(b"text", *map(noise, range(100, 500)))
    assert list(engine.embed(BACKBONE, list(files), files.read, required=True).errors) == [0]
    assert len(files.reads) < 200


def test_a_cancelled_request_stops_and_the_next_one_works(engine):
    def cancel(done, total):
        if done:
            raise Cancelled("The client left.")

    files = Files(*map(noise, range(500, 900)))
    with pytest.raises(Cancelled):
        engine.embed(BACKBONE, list(files), files.read, progress=cancel)
    assert not engine.embed(BACKBONE, list(files)[-1:], files.read).errors
    assert len(files.reads) < 200
