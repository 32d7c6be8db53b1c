"""Bounded caches of pure functions' results, as bytes under versioned keys. A miss costs only time."""

import logging
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from cachetools import LRUCache

logger = logging.getLogger(__name__)

_ENTRY_OVERHEAD_BYTES = 400  # the key, and Python's bookkeeping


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
    """An SQLite file that runs of the command line share. Drops what was written longest ago."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._path = folder / "cache-v1.sqlite"
        self._max_bytes = max_bytes
        self._failed = False

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            for key in keys:
                found.update(database.execute("SELECT key, value FROM entries WHERE key = ?", (key,)))
        return found

    def set_many(self, entries: Mapping[str, bytes]) -> None:
        try:
            with self._transaction() as database:
                database.executemany("REPLACE INTO entries VALUES (?, ?)", entries.items())
                used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"  # noqa: E501
                oldest = (
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT 16)"
                )
                while database.execute(used).fetchone()[0] > self._max_bytes:
                    if not database.execute(oldest).rowcount:
                        break
        except (OSError, sqlite3.Error) as error:
            if not self._failed:
                logger.warning("Features are not being cached in %s: %s", self._path, error)
            self._failed = True

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")
            yield database
