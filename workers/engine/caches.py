"""Bounded caches of pure functions' results, as bytes under versioned keys. A miss costs only time."""

import functools
import logging
import sqlite3
import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import diskcache
from cachetools import LRUCache

logger = logging.getLogger(__name__)

_ENTRY_OVERHEAD_BYTES = 400  # the key, and Python's bookkeeping
_DISK_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)


class Cache(Hashable, Protocol):
    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The entries that are present."""

    def set_many(self, entries: Mapping[str, bytes]) -> None: ...


class MemoryCache:
    """Drops what was used longest ago."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[str, bytes] = LRUCache(
            max_bytes, lambda value: len(value) + _ENTRY_OVERHEAD_BYTES
        )
        self._lock = threading.Lock()

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            return {key: self._entries[key] for key in keys if key in self._entries}

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        with self._lock:
            for key, value in entries.items():
                with suppress(ValueError):  # larger than the whole cache
                    self._entries[key] = value


class DiskCache:
    """A folder that runs of the command line share. Drops what was written longest ago."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._open = functools.cache(
            lambda: diskcache.Cache(
                folder,
                disk=_BytesOnly,
                size_limit=max_bytes,
                cull_limit=0,  # its size is known only after a transaction
                disk_min_file_size=2**31,  # every value is in the database, so that a crash tears none
                sqlite_journal_mode="delete",  # a write-ahead log is unsafe on a volume that hosts share
                sqlite_mmap_size=0,
            )
        )
        self._warned = False

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        with suppress(*_DISK_ERRORS):
            return {key: value for key in keys if (value := self._open().get(key)) is not None}
        return {}

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        try:
            with self._open().transact(retry=False):
                for key, value in entries.items():
                    self._open().set(key, value)
            self._open().cull()
        except _DISK_ERRORS as error:
            if not self._warned:
                logger.warning("Features are not being cached in FEWSIGHT_HOME: %s", error)
            self._warned = True


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    def fetch(self, mode: int, filename: str | None, value: bytes, read: bool) -> bytes | None:
        """Anything else counts as a miss: loading a pickle could run code."""
        return value if mode == diskcache.core.MODE_RAW else None
