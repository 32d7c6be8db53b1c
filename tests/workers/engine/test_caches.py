import os

import diskcache
import pytest

from tests.servers import Redis
from workers.engine.caches import DiskCache, MemoryCache
from workers.engine.redis_cache import RedisCache

BUDGET = 2**20
ENTRY = 4608  # the default backbone's features


@pytest.fixture
def cache_server(tmp_path):
    with Redis(tmp_path, "--save", "") as running:
        yield running


@pytest.fixture(params=["memory", "disk", "redis"])
def cache(request, tmp_path):
    if request.param == "redis":
        return RedisCache(request.getfixturevalue("cache_server").url, BUDGET)
    return MemoryCache(BUDGET) if request.param == "memory" else DiskCache(tmp_path, BUDGET)


def fill(cache, count):
    """Write `count` entries, and return those that are then found."""
    keys = [f"entry:{number}" for number in range(count)]
    for start in range(0, count, 50):
        cache.set_many({key: os.urandom(ENTRY) for key in keys[start : start + 50]})
    return cache.get_many(keys)


def test_a_cache_returns_what_it_holds_and_an_empty_value_is_no_miss(cache):
    cache.set_many({"a": b"\x00\xff", "empty": b""})
    cache.set_many({})
    assert cache.get_many(["a", "absent", "empty", "a"]) == {"a": b"\x00\xff", "empty": b""}
    assert cache.get_many([]) == {}


def test_a_cache_stays_within_its_budget_and_keeps_the_newest(cache):
    found = fill(cache, 1000)
    assert BUDGET / 2 < len(found) * ENTRY <= BUDGET
    assert "entry:999" in found


def test_an_entry_larger_than_the_cache_is_not_kept(cache):
    cache.set_many({"huge": bytes(2 * BUDGET)})
    assert cache.get_many(["huge"]) == {}


def test_a_disk_cache_that_cannot_be_opened_only_misses(tmp_path):
    (tmp_path / diskcache.core.DBNAME).write_bytes(b"not a database" * 100)
    assert fill(DiskCache(tmp_path, BUDGET), 1) == {}


def test_a_disk_cache_never_loads_a_pickle(tmp_path):
    diskcache.Cache(tmp_path).set("entry", {"pickled": True})
    assert DiskCache(tmp_path, BUDGET).get_many(["entry"]) == {}


def test_on_a_broker_the_cache_leaves_most_of_the_memory_to_jobs(cache_server):
    cache_server.client.config_set("maxmemory", "8mb")
    assert 0 < len(fill(RedisCache(cache_server.url, 256 * BUDGET), 2000)) * ENTRY <= 2 * BUDGET


def test_a_server_that_evicts_by_itself_is_used_to_the_full(cache_server):
    cache_server.client.config_set("maxmemory", "64mb", "maxmemory-policy", "allkeys-lru")
    assert len(fill(RedisCache(cache_server.url, BUDGET), 1000)) == 1000


def test_a_full_redis_is_still_read_and_a_dead_one_only_misses(cache_server):
    cache = RedisCache(cache_server.url, BUDGET)
    cache.set_many({"old": b"1"})
    cache_server.client.config_set("maxmemory", "100kb")
    cache.set_many({"new": b"2"})
    assert cache.get_many(["old", "new"]) == {"old": b"1"}
    cache_server.kill()
    cache.set_many({"new": b"2"})
    assert cache.get_many(["old"]) == {}
