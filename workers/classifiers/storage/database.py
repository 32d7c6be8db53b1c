"""The connection to SQLite or PostgreSQL, its transactions, and its migration on first use.

SQLite keeps its rollback journal. A write-ahead log would hold on to deleted images, and is unsafe on a
volume that hosts share. As a result, readers and a committing writer wait for each other, so large
reads and writes elsewhere in this package go in batches.
"""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from models.errors import InvalidInput, Unavailable
from workers.settings import Settings

logger = logging.getLogger(__name__)

VERSION_TABLE = "fewsight_version"
FILE_NAME = "classifiers.sqlite"

_WAIT_S = 120
_MIGRATION_LOCK = int.from_bytes(b"fewsight")
_SQLITE_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",  # overwrite what is deleted
    "synchronous = EXTRA",  # a commit also survives a power cut
)

_opened: dict[URL, "Database"] = {}
_opening = threading.Lock()  # Alembic keeps the running migration in a global


class Database:
    """Safe to call from many threads, beside other processes."""

    def __init__(self, url: URL) -> None:
        self._is_sqlite = url.drivername == "sqlite"
        self._engine = _sqlite_engine(url) if self._is_sqlite else _postgres_engine(url)
        # SQLite makes waiting writers poll, so this process's own writers queue here.
        self._writer: AbstractContextManager[object] = threading.Lock() if self._is_sqlite else nullcontext()
        self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction that sees one state of the database throughout."""
        with self._transaction() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and undone if the block raises."""
        with self._writer, self._transaction() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DatabaseError, exc.TimeoutError) as error:
            logger.error("The database of saved classifiers failed: %s", getattr(error, "orig", error))
            raise Unavailable(
                "The database of saved classifiers cannot be used now; the log says why. Check "
                "FEWSIGHT_DATABASE_URL, or the free space and permissions of FEWSIGHT_HOME, and try again.",
                code="database_unavailable",
            ) from error

    def _migrate(self) -> None:
        """Processes that start together take turns, and all but the first find nothing to do."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        with self.writing() as connection:
            if not self._is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Unavailable(
                    f"The database of saved classifiers is from a newer Fewsight ({error}). Upgrade it.",
                    code="database_too_new",
                ) from error


def open_database(settings: Settings) -> Database:
    """This process's connection pool for the configured database, which is made or migrated on first use."""
    url = database_url(settings)
    if url not in _opened:
        with _opening:
            if url not in _opened:
                _opened[url] = Database(url)
    return _opened[url]


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home / FILE_NAME))
    try:
        url = make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InvalidInput(
        "FEWSIGHT_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE.",
        code="invalid_setting",
    )


def _sqlite_engine(url: URL) -> Engine:
    folder = Path(url.database or "").parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"The folder for saved classifiers cannot be made ({error.strerror}). Check FEWSIGHT_HOME.",
            code="database_unavailable",
        ) from error
    # With no isolation level the driver opens no transaction itself, so reads and migrations get ours.
    arguments = {"timeout": _WAIT_S, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, pool_timeout=_WAIT_S, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    try:
        return create_engine(
            url.update_query_dict({"connect_timeout": "10"}) if "connect_timeout" not in url.query else url,
            isolation_level="READ COMMITTED",  # an edit that waited for another's lock must see its rows
            pool_pre_ping=True,
            pool_timeout=_WAIT_S,
            hide_parameters=True,
        )
    except ImportError:
        raise Unavailable(
            "PostgreSQL needs the `postgres` extra. Run `pip install 'psycopg[binary]'` in Fewsight's "
            "environment.",
            code="database_unavailable",
        ) from None
