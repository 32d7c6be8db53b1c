import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.jobs import HOOKS
from tests.servers import MODES, Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of evaluation data and sample files; docs/development.md lists what it holds."""
    folder = Path(os.environ.get("FEWSIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("FEWSIGHT_TEST_STRICT") else pytest.skip)(
            "FEWSIGHT_TEST_DATA is not set"
        )
    return folder.resolve()


@pytest.fixture(scope="session", params=MODES)
def server(request, tmp_path_factory):
    """One real server with two API keys, shared by the tests, which run once in each mode."""
    with Server(tmp_path_factory.mktemp("server"), mode=request.param, variables=HOOKS) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with server.client() as client:
        yield client
