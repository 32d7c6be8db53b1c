from contextlib import closing

import pytest

from tests.servers import Redis
from workers.jobs.records import Job, new_token
from workers.jobs.stores.local_store import LocalStore
from workers.jobs.stores.redis_store import RedisStore


@pytest.fixture(scope="session")
def new_job():
    def make(**fields):
        usual = {
            "kind": "embed",
            "queue": "inference",
            "owner": "me",
            "accept": "",
            "status": 200,
            "kept": True,
        }
        return Job(**({"id": new_token()} | usual | fields))

    return make


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path / "redis") as running:
        yield running


@pytest.fixture(params=["local", "redis"])
def store(request, tmp_path):
    made = (
        LocalStore(tmp_path) if request.param == "local" else RedisStore(request.getfixturevalue("redis").url)
    )
    with closing(made):
        yield made
