"""The cache that workers share. When Redis is flushed, full or dead, every lookup is just a miss."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from workers.settings import Settings

logger = logging.getLogger(__name__)

_PREFIX = "fewsight:cache:v1:"
_TIMEOUT_S = 2
_PAUSE_S = 5  # after a fault, so that not every lookup waits for a frozen server to time out
_KEYS_A_CALL = 512
_MAX_CONNECTIONS = 10_000  # the number of threads is the real bound

# Writes entries, then drops the oldest until all fit the budget. KEYS: their order, and their total size.
_BOUNDED_WRITE = """
local overhead = 400
for i = 2, #ARGV, 2 do
  if redis.call('SET', ARGV[i], ARGV[i + 1], 'NX') then
    redis.call('RPUSH', KEYS[1], ARGV[i])
    redis.call('INCRBY', KEYS[2], #ARGV[i + 1] + overhead)
  end
end
while tonumber(redis.call('GET', KEYS[2]) or 0) > tonumber(ARGV[1]) do
  local oldest = redis.call('LPOP', KEYS[1])
  if not oldest then return redis.call('DEL', KEYS[2]) end
  redis.call('DECRBY', KEYS[2], redis.call('STRLEN', oldest) + overhead)
  redis.call('DEL', oldest)
end
"""


def connect(url: str, timeout_s: float) -> Redis:
    """A client that never waits for longer than `timeout_s`, and leaves trying again to its caller."""
    return Redis.from_url(
        url,
        socket_timeout=timeout_s,
        socket_connect_timeout=timeout_s,
        retry=Retry(NoBackoff(), 0),
        max_connections=_MAX_CONNECTIONS,
        health_check_interval=30,  # finds a subscription that the server has dropped unseen
        protocol=2,
    )


class RedisCache:
    """On a server that does not evict by itself, as a broker must not, the cache keeps itself small."""

    def __init__(self, url: str, max_bytes: int) -> None:
        self._redis = connect(url, _TIMEOUT_S)
        self._bounded_write = self._redis.register_script(_BOUNDED_WRITE)
        self._max_bytes = max_bytes
        self._paused_until = {"read": 0.0, "write": 0.0}  # a full server can still be read

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        if time.monotonic() > self._paused_until["read"]:
            with self._faults_pause("read", "write"):
                for start in range(0, len(keys), _KEYS_A_CALL):
                    some = keys[start : start + _KEYS_A_CALL]
                    values = self._redis.mget([_PREFIX + key for key in some])
                    found |= {
                        key: got for key, got in zip(some, values, strict=True) if isinstance(got, bytes)
                    }
        return found

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        if not entries or time.monotonic() < self._paused_until["write"]:
            return
        named = {_PREFIX + key: value for key, value in entries.items()}
        with self._faults_pause("write"):
            memory = self._redis.info("memory")
            limit = memory.get("maxmemory", 0)
            if limit and memory["maxmemory_policy"].startswith("allkeys"):
                self._redis.mset(named)
                return
            budget = min(self._max_bytes, limit // 4 or self._max_bytes)
            pairs = [part for pair in named.items() if len(pair[1]) < budget // 2 for part in pair]
            self._bounded_write([f"{_PREFIX}order", f"{_PREFIX}bytes"], [budget, *pairs])

    @contextmanager
    def _faults_pause(self, *operations: str) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            logger.warning("The cache is skipped for %d seconds: %s", _PAUSE_S, type(error).__name__)
            self._paused_until |= dict.fromkeys(operations, time.monotonic() + _PAUSE_S)


def shared_cache(settings: Settings) -> RedisCache | None:
    url = settings.cache_url or settings.redis_url
    return RedisCache(url, settings.cache_mb * 2**20) if url else None
