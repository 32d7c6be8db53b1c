import pytest

from tests.workers.classifiers.postgres import Postgres
from workers.classifiers.storage.database import open_database
from workers.classifiers.storage.reading import Reader
from workers.settings import Settings


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def empty(request, tmp_path):
    """Settings that name a database which has never been opened."""
    if request.param == "sqlite":
        return Settings(home=tmp_path, database_url=None)
    url = request.getfixturevalue("postgres").new_database()
    return Settings(home=tmp_path, database_url=url)


@pytest.fixture
def reader(empty):
    """Of each kind of database."""
    yield Reader(empty, "me")
    open_database(empty).close()


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, database_url=None)


@pytest.fixture
def sqlite(settings):
    yield Reader(settings, "me")
    open_database(settings).close()
