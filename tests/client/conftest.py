import asyncio
import inspect
import itertools
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from fewsight_client import AsyncClient, Client
from fewsight_client.session import Resource

from tests.client.relay import Relay
from tests.photos import QUERIES, SUPPORT, noise
from tests.servers import KEY, MODES

_unused_seeds = itertools.count(7_000_000)

# What rests on the server's cache or job store. The rest is the client's own doing, so one mode is enough.
IN_BOTH_MODES = ("uses_every_route", "server_lacks", "answer_is_lost", "dropped_before")


def pytest_collection_modifyitems(items):
    def needless(item):
        mode = item.callspec.params.get("server") if hasattr(item, "callspec") else None
        ours = item.path.parent == Path(__file__).parent
        return ours and mode in MODES[1:] and not any(words in item.name for words in IN_BOTH_MODES)

    items[:] = [item for item in items if not needless(item)]


class Awaited:
    """An async client that the same tests can call."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if isinstance(value, Resource):
            return Awaited(value, self._runner)
        assert inspect.iscoroutinefunction(value)
        return lambda *arguments, **options: self._runner.run(value(*arguments, **options))


@pytest.fixture
def relay(server):
    with Relay(server.url) as running:
        yield running


@pytest.fixture
def flavour():
    """Tests of both clients parametrise this."""
    return "sync"


@pytest.fixture
def connect(relay, flavour):
    """Makes clients that reach the server through the relay."""
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def make(**settings):
            settings = {"url": relay.url, "api_key": KEY} | settings
            made = Client(**settings) if flavour == "sync" else Awaited(AsyncClient(**settings), runner)
            return stack.enter_context(closing(made))

        yield make


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def unseen():
    """Makes images that no server has had."""
    return lambda count, prefix="": {f"{prefix}{n}": noise(next(_unused_seeds)) for n in range(count)}


@pytest.fixture
def vectors():
    """Makes features around one of a few centres, in the test server's space."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(4, 384))
    return lambda centre, count: (centres[centre] + 2 * rng.normal(size=(count, 384))).astype(np.float32)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """A working directory with class folders in `examples`, and `photos` to label."""
    for name, data in SUPPORT.items():
        (tmp_path / "examples" / name).mkdir(parents=True)
        (tmp_path / "examples" / name / "1.jpg").write_bytes(data)
    (tmp_path / "photos").mkdir()
    for name, data in zip("abc", QUERIES, strict=True):
        (tmp_path / "photos" / f"{name}.jpg").write_bytes(data)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def dataset(server):
    """The name of a file of features in the server's data folder."""
    rng = np.random.default_rng(0)
    features = np.repeat(3 * rng.normal(size=(5, 16)), 20, axis=0) + rng.normal(size=(100, 16))
    labels = np.repeat(["fox", "snail", "oak", "bus", "cup"], 20)
    np.savez(server.datasets / "client.npz", features=features, labels=labels)
    return "client.npz"
